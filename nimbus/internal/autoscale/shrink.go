package autoscale

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/scaling"
)

const (
	// worthKeeping is the share of its tasks that a component must need to keep them all. A smaller saving is not worth a restart.
	worthKeeping = 0.7
	// shrinkMargin times the peak must allow that saving too. Otherwise the next lull, a little lower by chance, would
	// round down to one task fewer.
	shrinkMargin = 1.15
	// leadInWindows before the lull must allow it as well, so that the end of a busy time does not set the size.
	leadInWindows = 2
	// coresAfterShrinking is the share of the remaining machines' cores that the peak may take.
	coresAfterShrinking = 0.5
)

// shrink sizes the topology for the busiest window of a whole lull. It returns nil if the lull is too short, or that saves little.
func shrink(s Situation) *scaling.Step {
	lull, withLeadIn := s.lull()
	if lull == nil {
		return nil
	}
	step := s.newStep(scaling.Shrink)
	var peaks []string
	isWorthIt := false
	for _, c := range s.Components {
		tasks := s.tasksForPeak(c, lull, 1)
		if !c.savesEnough(tasks) {
			continue
		}
		isWorthIt = isWorthIt || c.savesEnough(s.tasksForPeak(c, withLeadIn, shrinkMargin))
		step.Changes = append(step.Changes, scaling.Change{Component: c.ID, From: c.Tasks, To: tasks})
		if len(peaks) < maxExplained {
			peak := slices.MaxFunc(lull, func(a, b Sample) int { return cmp.Compare(a.Loads[c.ID].Busiest, b.Loads[c.ID].Busiest) })
			peaks = append(peaks, fmt.Sprintf("no task of %s was busy more than %.0f%% of the time", c.ID, 100*peak.Loads[c.ID].Busiest))
		}
	}
	tasks := s.tasksAfter(step)
	if !isWorthIt && s.fewestWorkers(tasks, withLeadIn) >= s.Workers.Count {
		return nil
	}
	step.ToWorkers = min(s.Workers.Count, s.fewestWorkers(tasks, lull))
	if step.ToWorkers < step.FromWorkers {
		peaks = append(peaks, "the load would have fitted fewer workers")
	}
	step.Reason = fmt.Sprintf("In the last %v, %s.", s.ShrinkAfter, strings.Join(peaks, ", and "))
	return &step
}

// lull returns the means of the windows within ShrinkAfter, and of those within the whole history. Both are nil if that is
// short, or the topology was behind in any.
func (s Situation) lull() (lull, withLeadIn []Sample) {
	if s.History.latest(HistoryLength(s.GrowAfter, s.ShrinkAfter)) == nil {
		return nil, nil
	}
	start := s.History.latest(max(s.GrowAfter, s.ShrinkAfter))[0].Start
	for _, window := range s.History.windows(s.GrowAfter) {
		then := assess(s, window)
		if then.isBehind() {
			return nil, nil
		}
		withLeadIn = append(withLeadIn, then.Sample)
		if !then.Start.Before(start) {
			lull = append(lull, then.Sample)
		}
	}
	return lull, withLeadIn
}

func (c Component) savesEnough(tasks int) bool { return float64(tasks) < worthKeeping*float64(c.Tasks) }

// tasksForPeak returns the tasks that c needs for scale times the busiest of some windows.
func (s Situation) tasksForPeak(c Component, windows []Sample, scale float64) int {
	tasks := s.fewestTasks(c)
	for _, w := range windows {
		tasks = max(tasks, c.tasksFor(w.Loads[c.ID], scale))
	}
	return tasks
}

// fewestTasks is as far as c may shrink. Spouts and sinks wait for their servers in the background, so their busy time
// does not show all that their tasks are for: they only give back what they were given.
func (s Situation) fewestTasks(c Component) int {
	switch {
	case s.ban(c.ID, scaling.Shrink) != nil:
		return c.Tasks
	case c.Spout || c.Sink:
		return c.bounded(cmp.Or(s.Record.UsersTasks[c.ID], c.Tasks))
	}
	return c.bounded(1)
}

// fewestWorkers keeps those that the user gave, who may want them for their memory, unless there is a lower bound.
func (s Situation) fewestWorkers(tasks int, windows []Sample) int {
	if s.ban(workersBan, scaling.Shrink) != nil {
		return s.Workers.Count
	}
	workers := max(cmp.Or(s.Workers.Min, s.Record.UsersWorkers, s.Workers.Count), s.Workers.forTasks(tasks))
	for _, w := range windows {
		if cores := w.Cores; cores.All > 0 {
			machines := cores.Used / (coresAfterShrinking * cores.All) * float64(cores.Machines)
			workers = max(workers, int(math.Ceil(machines)))
		}
	}
	return workers
}
