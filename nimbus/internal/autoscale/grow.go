package autoscale

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/internal/stats"
)

// full is the headroom below which machines are.
const full = 1.25

// A growth is the working out of one step up.
type growth struct {
	Situation
	now assessment
	// wanted is each component's scale if nothing were in the way.
	wanted map[string]float64
	// obstacles has the components that are to get no tasks.
	obstacles map[string]*scaling.Hold
	// pressed are the components that are saturated, and would stay so.
	pressed []Component
	// newMachines is how many the step adds, and machineLimit is the highest scale that all could then carry.
	newMachines  int
	machineLimit float64
}

// grow returns the step that an overload calls for, if any, and the components that limit the topology but get no tasks.
func grow(s Situation, now assessment) (*scaling.Step, []scaling.Hold) {
	g := growth{Situation: s, now: now, wanted: now.scales(nil), obstacles: map[string]*scaling.Hold{}, machineLimit: math.Inf(1)}
	for _, c := range s.Components {
		g.obstacles[c.ID] = obstacle(s, now, c)
		if g.needsRelief(c) {
			g.pressed = append(g.pressed, c)
		}
	}
	g.fitMachines()
	step := g.step()

	var holds []scaling.Hold
	for _, c := range s.Components {
		isLimit := g.isPressed(c) || now.holdsSpoutsBack() && waitsForStore(c, now.Loads[c.ID])
		isHelped := step != nil && slices.ContainsFunc(step.Changes, func(change scaling.Change) bool { return change.Component == c.ID })
		if hold := g.obstacles[c.ID]; hold != nil && isLimit && !isHelped {
			holds = append(holds, *hold)
		}
	}
	return step, holds
}

// needsRelief asks for more evidence the slighter the overload is.
func (g *growth) needsRelief(c Component) bool {
	offered := g.now.Loads[c.ID].Busiest * g.wanted[c.ID]
	switch {
	case !g.now.saturated[c.ID] || offered < overloaded:
		return false
	case offered >= swamped:
		return true
	}
	longer := g.History.window(patientWindows*g.GrowAfter, g.ShrinkAfter)
	if longer == nil {
		return false
	}
	lasting := assess(g.Situation, longer)
	busiest := lasting.Loads[c.ID].Busiest
	return min(busiest, busiest*lasting.scales(nil)[c.ID]) >= overloaded
}

func (g *growth) isPressed(c Component) bool {
	return slices.ContainsFunc(g.pressed, func(other Component) bool { return other.ID == c.ID })
}

// canSpread reports whether c would gain from more machines. It may even if its tasks cannot grow in number.
func (g *growth) canSpread(c Component) bool {
	hold := g.obstacles[c.ID]
	if hold == nil {
		return true
	}
	isCapped := hold.Cause == scaling.FixedTasks || hold.Cause == scaling.Bound
	isShared := c.Tasks > g.now.Cores.Machines && !c.hasHotKey(g.now.Loads[c.ID])
	return isCapped && isShared && g.now.Cores.headroom() < full && g.ban(c.ID, scaling.Grow) == nil
}

// fitMachines asks for the machines that the load needs. If they are full and there are no more, nothing gets tasks.
func (g *growth) fitMachines() {
	cores, scale := g.now.Cores, 0.0
	for _, c := range g.pressed {
		if cores.areWorkedBy(g.now.Loads[c.ID]) && g.canSpread(c) {
			scale = max(scale, g.wanted[c.ID])
		}
	}
	if scale == 0 {
		return
	}
	machines := float64(cores.Machines)
	needed := int(math.Ceil(machines*scale*full/cores.headroom())) - cores.Machines
	g.newMachines = max(0, min(needed, g.Workers.FreeMachines, g.spareWorkers()))
	g.machineLimit = cores.headroom() * (machines + float64(g.newMachines)) / machines
	if g.newMachines > 0 || cores.headroom() >= full {
		return
	}
	for _, c := range g.Components {
		if g.obstacles[c.ID] == nil {
			g.obstacles[c.ID] = &scaling.Hold{Component: c.ID, Cause: scaling.FullMachine, Reason: fmt.Sprintf(
				"Its machines have only %.1f of %.0f cores to spare, and it can have no worker on another. Add a supervisor, or allow more workers.",
				cores.Spare, cores.All)}
		}
	}
}

func (g *growth) spareWorkers() int {
	if g.ban(workersBan, scaling.Grow) != nil {
		return 0
	}
	return max(0, min(g.Workers.FreeSlots, g.Workers.Max-g.Workers.Count))
}

// spreads reports whether the step gives c more machines, though no more tasks.
func (g *growth) spreads(c Component) bool {
	return g.newMachines > 0 && g.obstacles[c.ID] != nil && g.isPressed(c) && g.canSpread(c)
}

// limits returns the highest scale that each component could carry after the step. It is no use to size the others for more.
func (g *growth) limits() map[string]float64 {
	limits := map[string]float64{}
	for _, c := range g.Components {
		load, most := g.now.Loads[c.ID], c.Tasks
		if g.obstacles[c.ID] == nil {
			most = min(c.Max, c.Tasks+g.SpareTasks)
		}
		limits[c.ID] = g.machineLimit
		switch {
		case waitsForStore(c, load):
			limits[c.ID] = 0 // the present rate lasts only until the sink is full, so not even that is worth tasks
		case load.Work == 0 || g.spreads(c) || c.Spout && !g.now.saturated[c.ID]:
		default:
			limits[c.ID] = max(1, min(g.machineLimit, 1/c.busiestWith(most, load)))
		}
	}
	return limits
}

func (g *growth) step() *scaling.Step {
	if !slices.ContainsFunc(g.pressed, func(c Component) bool { return g.obstacles[c.ID] == nil || g.spreads(c) }) {
		return nil
	}
	step, scales, spare := g.newStep(scaling.Grow), g.now.scales(g.limits()), g.SpareTasks
	// Those that are overloaded now have the first claim on what the cluster allows.
	others := slices.DeleteFunc(slices.Clone(g.Components), func(c Component) bool { return c.Spout || g.isPressed(c) })
	for _, c := range slices.Concat(g.pressed, others) {
		load, tasks := g.now.Loads[c.ID], c.Tasks
		if g.obstacles[c.ID] == nil && load.Busiest*scales[c.ID] >= crowded {
			tasks = min(c.bounded(c.tasksFor(load, scales[c.ID])), c.Tasks+spare)
		}
		if tasks > c.Tasks || g.spreads(c) {
			step.Changes = append(step.Changes, scaling.Change{Component: c.ID, From: c.Tasks, To: tasks, Capacity: c.capacity(load)})
			spare -= tasks - c.Tasks
		}
	}
	if len(step.Changes) == 0 {
		return nil
	}
	tasks := g.tasksAfter(step)
	added := min(max(g.newMachines, g.Workers.forTasks(tasks)-g.Workers.Count), g.spareWorkers(), tasks-g.Workers.Count)
	step.ToWorkers += max(0, added)
	step.Reason = g.explain(step, scales)
	return unlessEmpty(step)
}

// maxExplained is how many components a reason tells of.
const maxExplained = 4

func (g *growth) explain(step scaling.Step, scales map[string]float64) string {
	var sentences []string
	for _, change := range step.Changes[:min(len(step.Changes), maxExplained)] {
		load := g.now.Loads[change.Component]
		sentences = append(sentences, fmt.Sprintf("%s is busy %.0f%% of the time with %s tuples a second, and is sized for %s.",
			change.Component, 100*load.Busiest, rate(load.Rate), rate(load.Rate*scales[change.Component])))
	}
	for _, c := range g.Components {
		load := g.now.Loads[c.ID]
		switch {
		case !c.Spout || g.wanted[c.ID] == 1 || len(sentences) >= 2*maxExplained:
		case load.Backlog != nil:
			sentences = append(sentences, fmt.Sprintf("%s is %.0f records behind its source.", c.ID, load.Backlog.Size))
		case load.Held > unmeasurable && load.BytesLeft > 0:
			sentences = append(sentences, fmt.Sprintf("%s is held back nearly all the time, with %s left to read. It is taken to offer %d times its present rate.",
				c.ID, stats.Size(int64(load.BytesLeft)), blindScale))
		case load.Held > unmeasurable:
			sentences = append(sentences, fmt.Sprintf("%s is held back nearly all the time, and does not say how many records wait. "+
				"It is taken to offer %d times its present rate.", c.ID, blindScale))
		case load.Held >= heldBack:
			sentences = append(sentences, fmt.Sprintf("%s is held back %.0f%% of the time.", c.ID, 100*load.Held))
		}
	}
	switch {
	case step.ToWorkers == step.FromWorkers:
	case g.newMachines > 0:
		sentences = append(sentences, fmt.Sprintf("Its machines have only %.1f of %.0f cores to spare.", g.now.Cores.Spare, g.now.Cores.All))
	default:
		sentences = append(sentences, fmt.Sprintf("A worker is to have at most %d tasks.", g.Workers.TasksEach))
	}
	return strings.Join(sentences, " ")
}

// rate writes tuples in a second, with a fraction only where it matters.
func rate(perSecond float64) string {
	if perSecond < 10 {
		return fmt.Sprintf("%.2g", perSecond)
	}
	return fmt.Sprintf("%.0f", perSecond)
}
