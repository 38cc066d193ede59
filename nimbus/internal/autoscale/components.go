package autoscale

import (
	"cmp"
	"math"
	"slices"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// usualMaxTasks is as far as a component grows unless its user sets a bound.
const usualMaxTasks = 64

// A Component is a spout or a bolt, and what may be done with it.
type Component struct {
	ID          string
	Spout, Sink bool
	Tasks       int
	// Sources are the components that it reads.
	Sources []string
	// Keyed says that each tuple can go to only one task, so one task may have more than its share.
	Keyed bool
	// Fixed says why the policy leaves its tasks alone, or is empty.
	Fixed string
	// Min and Max bound its tasks.
	Min, Max int
	// MayDuplicate marks a spout that nothing shows to divide its source among its tasks.
	MayDuplicate bool
	// Fused names the first of a typed stream's operators that run in a source's own tasks, if any do.
	Fused string
}

// Components describes those of a valid topology, in order of id.
func Components(t *graph.Topology, conf config.Config) []Component {
	tasks, sinks := t.Tasks(conf), t.Sinks()
	components := make([]Component, len(t.Components))
	for i, declared := range t.Components {
		c := Component{ID: declared.ID, Spout: declared.Spout, Sink: slices.Contains(sinks, declared.ID), Tasks: tasks[declared.ID].Len()}
		for _, in := range declared.Inputs {
			c.Sources = append(c.Sources, in.Source)
		}
		slices.Sort(c.Sources)
		c.Sources = slices.Compact(c.Sources)
		c.Keyed = c.Spout || readsBy(declared, graph.Fields, graph.PartialKey, graph.Global)
		c.Fixed = whyFixed(t, declared, conf, c.Tasks)
		c.Min, c.Max = boundsOf(declared, conf, c.Tasks)
		c.MayDuplicate = c.Spout && c.Tasks == 1 && !config.Autoscale.Get(declared.Config)
		if operators := declared.Operators(); c.Spout && len(operators) > 1 {
			c.Fused = operators[1]
		}
		components[i] = c
	}
	slices.SortFunc(components, func(a, b Component) int { return cmp.Compare(a.ID, b.ID) })
	return components
}

func readsBy(c graph.Component, groupings ...graph.Grouping) bool {
	return slices.ContainsFunc(c.Inputs, func(in graph.Input) bool { return slices.Contains(groupings, in.Grouping) })
}

// whyFixed adds, to the reasons for which no rebalance can change a component's tasks, those for which a change would be
// useless, or is for a person to make.
func whyFixed(t *graph.Topology, c graph.Component, conf config.Config, tasks int) string {
	if reason := c.WhyTasksAreFixed(conf); reason != "" {
		return reason
	}
	isWanted, isSet := config.Autoscale.Lookup(c.Config)
	isDivided := readsBy(c, graph.Shuffle, graph.None, graph.LocalOrShuffle, graph.Fields, graph.PartialKey)
	takesTicks := config.TickInterval.Get(config.Merge(conf, c.Config)) > 0
	switch {
	case isSet && !isWanted:
		return "it sets " + config.Autoscale.Name + " to false"
	case c.Spout:
		return ""
	case !isDivided:
		return "its groupings send every tuple to one task, or to all"
	case isWanted:
		return ""
	case !t.Checkpointed() && (config.HoldsFor.Get(c.Config) > 0 || config.HoldsTuples.Get(c.Config) > 0):
		return "it holds its windows in memory"
	case tasks == 1 && takesTicks && !c.HasState() && !readsBy(c, graph.Fields):
		return "it has one task and takes ticks, so it may add up all its tuples in memory. If any task can take any tuple, set " +
			config.Autoscale.Name + " to true on the bolt"
	}
	return ""
}

// boundsOf lets a component's own bound win over the opposite one of its topology. The topology's are only for bolts.
func boundsOf(c graph.Component, conf config.Config, tasks int) (least, most int) {
	merged := config.Merge(conf, c.Config)
	limit := config.MaxTaskParallelism.Get(merged)
	if c.Spout {
		merged = c.Config
	}
	least = max(1, config.AutoscaleMinTasks.Get(merged))
	most = cmp.Or(config.AutoscaleMaxTasks.Get(merged), max(usualMaxTasks, least, tasks))
	if config.AutoscaleMinTasks.Get(c.Config) > 0 {
		most = max(most, least)
	}
	most = min(most, limit)
	return min(least, most), most
}

// bounded returns the nearest number of tasks that c may have.
func (c Component) bounded(tasks int) int {
	if c.Fixed != "" {
		return c.Tasks
	}
	return min(max(tasks, c.Min), c.Max)
}

// indivisible estimates the share of c's work that would stay with one task however many it had. That is what the
// busiest task has beyond the others, or the share of the hottest key if that is known.
func (c Component) indivisible(load Load) float64 {
	if !c.Keyed || load.Work == 0 {
		return 0
	}
	if c.Tasks == 1 {
		return load.HottestKey
	}
	even := 1 / float64(c.Tasks)
	return max(0, (load.Busiest/load.Work-even)/(1-even))
}

// busiestWith predicts how busy c's busiest task would be under a load, if c had that many tasks.
func (c Component) busiestWith(tasks int, load Load) float64 {
	lump := c.indivisible(load)
	return load.Work * (lump + (1-lump)/float64(tasks))
}

// capacity is the tuples in a second at which c's busiest task would never rest, or 0 if c has had no work.
func (c Component) capacity(load Load) float64 {
	if load.Work == 0 {
		return 0
	}
	return load.Rate / c.busiestWith(c.Tasks, load)
}

// tasksFor returns how many tasks keep c's busiest at the target, under scale times a load.
func (c Component) tasksFor(load Load, scale float64) int {
	// What is uneven may be many keys that more tasks would part, or one that they would not. The lower estimate counts.
	needed := float64(c.Tasks) * c.busiestWith(c.Tasks, load) * scale / target
	work, lump := load.Work*scale, c.indivisible(load)
	if room := target - work*lump; room > 0 {
		needed = min(needed, work*(1-lump)/room)
	}
	if even := work / target; c.Keyed && even > float64(c.Tasks) {
		needed = max(needed, even*unevenness(even))
	}
	return max(1, int(math.Ceil(min(needed, graph.MaxTasks))))
}

// unevenness is an allowance for how far chance puts the busiest of that many tasks above the mean, when keys are hashed
// among them. It grows with the tasks, so it cannot be measured before they are there.
func unevenness(tasks float64) float64 { return min(1+0.08*math.Log2(tasks), 1.4) }
