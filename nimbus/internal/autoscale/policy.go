// Package autoscale decides how many tasks and workers a topology needs. It does no I/O and reads no clock.
//
// It follows DS2 (Kalavri et al., OSDI 2018). A task's true rate is the tuples that it handles in a second of work, so
// waiting for input or for credit does not count. Given the rate that the sources would offer if nothing held them
// back, that sizes every component in one step, and not one bottleneck after another.
//
// A [Meter] turns heartbeats into samples, [Components] says what may change, and [Decide] is the policy.
package autoscale

import (
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/scaling"
)

// Shares of a task's time. A step aims at target, and the next is only taken well above or below that, so noise causes none.
const (
	target = 0.65
	// A task is saturated if it is this busy over a window, and at least sustained in each sample of it.
	saturated = 0.8
	sustained = 0.7
	// A saturated component grows at once if the offered load would make a task swamped. If that would only be overloaded,
	// it must have been so for patientWindows. Those that would be crowded grow in the same step, to save another.
	swamped        = 1.25
	overloaded     = 0.9
	crowded        = 0.72
	patientWindows = 3
	// heldBack is the share of its time that a spout waits if the topology is behind.
	heldBack = 0.2
)

// Measuring is the status of a topology of which too little is known yet.
const Measuring = "Measuring the load at the present size."

// A Situation is all that the policy knows of one topology.
type Situation struct {
	Now time.Time
	// GrowAfter is the window over which the present load is judged. ShrinkAfter is how long a lull must last.
	GrowAfter, ShrinkAfter time.Duration
	Components             []Component
	Workers                Workers
	// SpareTasks is how many more tasks the cluster's limits allow.
	SpareTasks int
	History    History
	Record     scaling.Record
	// RolledBack is why the topology's latest change was given up, if it was.
	RolledBack string
}

// HistoryLength is how much of a topology's past the policy looks at, given those two times of its [Situation].
func HistoryLength(growAfter, shrinkAfter time.Duration) time.Duration {
	return max(patientWindows*growAfter, shrinkAfter+leadInWindows*growAfter)
}

// Workers are a topology's, with their bounds.
type Workers struct {
	Count int
	// Min is 0 unless the user has set it.
	Min, Max  int
	TasksEach int
	// FreeSlots is how many more it could get. FreeMachines is how many of those would be on machines that it does not use.
	FreeSlots, FreeMachines int
}

// A Verdict is what the policy makes of a [Situation].
type Verdict struct {
	// Step is nil if the sizes are to stay.
	Step   *scaling.Step
	Holds  []scaling.Hold
	Status string
	// Record is the situation's, with what has come of its pending decision. It lacks Step: see [Taken].
	Record scaling.Record
}

// Decide judges the last step, and chooses the next.
func Decide(s Situation) Verdict {
	if pending := s.Record.Pending(); pending != nil && !s.hasSizesOf(pending.Step) {
		return Verdict{Status: "The last step failed.", Record: Failed(s, s.Record, "It was rolled back: "+s.RolledBack)}
	}
	window := s.History.window(s.GrowAfter, s.ShrinkAfter)
	if window == nil {
		return Verdict{Status: Measuring, Record: s.Record}
	}
	now := assess(s, window)
	if s.Record.Pending() != nil {
		return judge(s, now)
	}

	verdict := Verdict{Record: s.Record}
	verdict.Step, verdict.Holds = grow(s, now)
	if bounded := intoBounds(s); bounded != nil {
		verdict.Step = bounded
	}
	if verdict.Step == nil {
		verdict.Step = shrink(s)
	}
	switch {
	case verdict.Step != nil:
		verdict.Status = fmt.Sprintf("The topology should %s.", verdict.Step.Kind)
	case len(verdict.Holds) > 0:
		verdict.Status = "The topology is at its limit, and gets no more tasks."
	case now.isBehind():
		verdict.Status = "The topology is catching up, or waits for something other than tasks."
	default:
		verdict.Status = describeCalm(s, now)
	}
	return verdict
}

// describeCalm claims no more than is known: a source that never rests may be asleep, or be behind.
func describeCalm(s Situation, now assessment) string {
	for _, c := range s.Components {
		if load := now.Loads[c.ID]; c.Fused != "" && load.Backlog == nil && load.Busiest >= saturated {
			return fmt.Sprintf("The bolts keep up. %s never rests, in its own code or in the operators that run in its tasks. "+
				"If it is behind, give %s another Parallelism than the source's, so that it gets tasks that can be sized.", c.ID, c.Fused)
		}
	}
	return "The bolts keep up with what the spouts offer."
}

// intoBounds returns the step that brings the sizes within the user's bounds, or nil if they are.
func intoBounds(s Situation) *scaling.Step {
	step := s.newStep(scaling.Shrink)
	step.Reason = "The sizes were outside the bounds that gale.autoscale's keys set."
	for _, c := range s.Components {
		if tasks := c.bounded(c.Tasks); tasks != c.Tasks {
			step.Changes = append(step.Changes, scaling.Change{Component: c.ID, From: c.Tasks, To: tasks})
		}
	}
	step.ToWorkers = s.Workers.bounded(s.Workers.Count)
	if step.ToWorkers > step.FromWorkers || slices.ContainsFunc(step.Changes, func(c scaling.Change) bool { return c.To > c.From }) {
		step.Kind = scaling.Grow
	}
	if s.isBanned(step) {
		return nil
	}
	return unlessEmpty(step)
}

func (w Workers) bounded(count int) int { return min(max(count, w.Min), w.Max) }

// forTasks is the fewest workers among which that many tasks may be shared.
func (w Workers) forTasks(tasks int) int { return (tasks + w.TasksEach - 1) / w.TasksEach }

func (s Situation) newStep(kind scaling.Kind) scaling.Step {
	return scaling.Step{Kind: kind, Changes: []scaling.Change{}, FromWorkers: s.Workers.Count, ToWorkers: s.Workers.Count}
}

// unlessEmpty returns nil for a step that changes nothing.
func unlessEmpty(step scaling.Step) *scaling.Step {
	if step.Summary() == "" {
		return nil
	}
	return &step
}

func (s Situation) component(id string) Component {
	i := slices.IndexFunc(s.Components, func(c Component) bool { return c.ID == id })
	if i < 0 {
		return Component{}
	}
	return s.Components[i]
}

func (s Situation) hasSizesOf(step scaling.Step) bool {
	differs := func(c scaling.Change) bool { return s.component(c.Component).Tasks != c.To }
	return s.Workers.Count == step.ToWorkers && !slices.ContainsFunc(step.Changes, differs)
}

// tasksAfter counts all the topology's tasks once a step is taken.
func (s Situation) tasksAfter(step scaling.Step) (tasks int) {
	for _, c := range s.Components {
		tasks += c.Tasks
	}
	for _, c := range step.Changes {
		tasks += c.To - c.From
	}
	return tasks
}
