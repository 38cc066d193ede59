package autoscale

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/scaling"
)

// A step up has helped a component if its capacity rose by a third of what was added, or by enoughGain.
const enoughGain = 0.2

// judge says what came of the pending decision, and takes it back if it did no good.
func judge(s Situation, now assessment) Verdict {
	step := s.Record.Pending().Step
	var undo scaling.Step
	var culprits []string
	switch step.Kind {
	case scaling.Grow:
		undo, culprits = undoGrowth(s, now, step)
	case scaling.Shrink:
		undo, culprits = undoShrinking(s, now, step)
	}
	if unlessEmpty(undo) == nil {
		return Verdict{Status: "The last step has been kept.", Record: kept(s.Record, describeResult(s, now, step))}
	}
	record := banned(s, s.Record, step.Kind, culprits, undo.Reason).Settled(scaling.TakenBack, "The next step undid it.")
	return Verdict{Step: &undo, Status: "The last step is being taken back.", Record: record}
}

// undoGrowth takes back the tasks of each component that is still saturated, and no faster. If none gained, the rest were
// sized for a load that will not come, and the whole step goes.
func undoGrowth(s Situation, now assessment, step scaling.Step) (undo scaling.Step, culprits []string) {
	if isStarved(now, step) {
		return s.reversed(step, "The new tasks have little to do, yet the spouts are still held back, and no more tuples get through. "+
			"Something else is the limit, such as "+config.MaxSpoutPending.Name+"."), subjectsOf(step)
	}
	var futile []scaling.Change
	var reason string
	anyGained := false
	for _, change := range step.Changes {
		load := now.Loads[change.Component]
		capacity := s.component(change.Component).capacity(load)
		added := max(float64(change.To)/float64(change.From), float64(step.ToWorkers)/float64(step.FromWorkers)) - 1
		hasGained := capacity >= change.Capacity*(1+min(enoughGain, added/3))
		switch {
		case hasGained && now.saturated[change.Component]:
			anyGained = true
		case now.saturated[change.Component]:
			futile, culprits = append(futile, change), append(culprits, change.Component)
			reason = fmt.Sprintf("With %d tasks %s can handle %s tuples a second, and with %d it could handle %s. %s",
				change.To, change.Component, rate(capacity), change.From, rate(change.Capacity), likelyLimit(s.component(change.Component), load))
		case hasGained && load.Rate > change.Capacity*(1+enoughGain):
			anyGained = true // it now handles more than it ever could before
		}
	}
	if len(futile) == 0 {
		return scaling.Step{}, nil
	}
	if anyGained {
		step.Changes, step.FromWorkers = futile, step.ToWorkers
	}
	return s.reversed(step, reason), culprits
}

// isStarved reports whether a step has left the topology behind, with idle tasks and no more tuples than the old ones
// could handle. Bolts that hold tuples until more come can even stall, if the spouts may have too few pending for all.
func isStarved(now assessment, step scaling.Step) bool {
	isUsed := func(change scaling.Change) bool {
		return now.Loads[change.Component].Rate >= change.Capacity*(1+enoughGain/2)
	}
	return len(step.Changes) > 0 && now.holdsSpoutsBack() && len(now.saturated) == 0 && !slices.ContainsFunc(step.Changes, isUsed)
}

func likelyLimit(c Component, load Load) string {
	if c.hasHotKey(load) {
		return "One task still has most of the work: look for a hot key."
	}
	return "Something that its tasks share is the limit, such as a store or a lock."
}

// undoShrinking takes back the whole step if the topology no longer keeps up, as it did before.
func undoShrinking(s Situation, now assessment, step scaling.Step) (undo scaling.Step, culprits []string) {
	if !now.isBehind() {
		return scaling.Step{}, nil
	}
	return s.reversed(step, "The topology did not keep up at the smaller size."), subjectsOf(step)
}

// reversed returns the step back, as far as the bounds allow.
func (s Situation) reversed(step scaling.Step, reason string) scaling.Step {
	undo := s.newStep(scaling.Undo)
	undo.ToWorkers, undo.Reason = s.Workers.bounded(step.FromWorkers), reason
	for _, change := range step.Changes {
		if tasks := s.component(change.Component).bounded(change.From); tasks != change.To {
			undo.Changes = append(undo.Changes, scaling.Change{Component: change.Component, From: change.To, To: tasks})
		}
	}
	return undo
}

func describeResult(s Situation, now assessment, step scaling.Step) string {
	i := slices.IndexFunc(step.Changes, func(c scaling.Change) bool { return !s.component(c.Component).Spout })
	if i < 0 {
		return ""
	}
	id := step.Changes[i].Component
	return fmt.Sprintf("%s was then busy %.0f%% of the time with %s tuples a second.", id, 100*now.Loads[id].Busiest, rate(now.Loads[id].Rate))
}
