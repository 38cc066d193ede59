package graph

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/galestream/gale/internal/config"
)

// Timed returns the components that send watermarks: the spouts that have them, and the bolts that these reach
// without going round a cycle.
func (t *Topology) Timed(paths Paths) map[string]bool {
	timed := map[string]bool{}
	sourcesFirst := func(a, b Component) int { return paths.Level[a.ID] - paths.Level[b.ID] }
	for _, c := range slices.SortedFunc(slices.Values(t.Components), sourcesFirst) {
		sendsWatermarks := func(in Input) bool { return timed[in.Source] && !paths.SharesCycle(c.ID, in.Source) }
		if c.Spout && config.Watermarks.Get(c.Config) || slices.ContainsFunc(c.Inputs, sendsWatermarks) {
			timed[c.ID] = true
		}
	}
	return timed
}

// CheckHolding refuses a valid topology whose bolts hold tuples for longer, or in greater number, than conf allows, or
// which it gives more tasks than they can work with.
// Unlike [Validate] it needs the whole configuration, with the cluster's defaults.
func CheckHolding(t *Topology, conf config.Config) error {
	var problems []error
	paths, timeout := t.Paths(), config.MessageTimeout.Get(conf)
	components := t.sorted()
	for _, c := range components {
		if config.NeedsTracking.Get(c.Config) && config.Ackers.Get(conf) == 0 {
			problems = append(problems, fmt.Errorf("%s cannot work without tracking: remove %s: 0", describe(c), config.Ackers.Name))
		}
		if tasks := c.taskCount(conf); tasks > 1 && config.OneTask.Get(c.Config) {
			problems = append(problems, fmt.Errorf("%s has %d tasks, and tuples with equal keys could reach different ones: "+
				"give each input a FieldsGrouping on its key, or the bolt Tasks(1)", describe(c), tasks))
		}
		if config.Ackers.Get(conf) == 0 {
			continue
		}
		if span := config.HoldsFor.Get(c.Config); span > timeout && config.EnableTimeouts.Get(conf) {
			problems = append(problems, fmt.Errorf("%s has a window whose length and slide add up to %v, but tuples time out after %v: set %s to %.0f or more",
				describe(c), span, timeout, config.MessageTimeout.Name, math.Ceil(span.Seconds())))
		}
		if config.HoldsTuples.Get(c.Config) == 0 {
			continue
		}
		upstream := paths.Upstream(c.ID)
		for _, spout := range components {
			if spout.Spout && upstream[spout.ID] {
				problems = append(problems, checkPending(spout, c, conf))
			}
		}
	}
	return errors.Join(problems...)
}

func checkPending(spout, bolt Component, conf config.Config) error {
	limit, isLimited := config.MaxSpoutPending.Lookup(config.Merge(conf, spout.Config))
	held := config.HoldsTuples.Get(bolt.Config)
	if !isLimited {
		return nil
	}
	if held == math.MaxInt32 {
		return fmt.Errorf("%s has a count window for each key, which can hold any number of tuples, but %s may have only %d pending: remove %s",
			describe(bolt), describe(spout), limit, config.MaxSpoutPending.Name)
	}
	if needed := held * bolt.taskCount(conf); needed > limit {
		return fmt.Errorf("%s has count windows that can hold %d tuples, but %s may have only %d pending: set %s to %d or more",
			describe(bolt), needed, describe(spout), limit, config.MaxSpoutPending.Name, needed)
	}
	return nil
}
