package graph

import (
	"slices"

	"github.com/galestream/gale/internal/config"
)

// WhyTasksAreFixed says why a rebalance leaves a component its number of tasks, or returns "" if it can change them.
func (c *Component) WhyTasksAreFixed(conf config.Config) string {
	picksTask := func(in Input) bool { return in.Grouping == Custom || in.Grouping == Direct }
	switch {
	case config.Tasks.Get(config.Merge(conf, c.Config)) > 0:
		return "it was given a number of tasks"
	case c.Spout && !c.HasState():
		return "it is a spout that keeps no position in state"
	case config.TaskKeys.Get(c.Config) == config.FixedTaskKeys:
		return "its windows belong to its tasks, since it is not grouped by their key"
	case config.OneTask.Get(c.Config):
		return "its results would be wrong with more than one"
	case config.NeedsTracking.Get(c.Config):
		return "it is part of a transaction"
	case slices.ContainsFunc(c.Inputs, picksTask):
		return "a custom or direct grouping picks its tasks"
	}
	return ""
}
