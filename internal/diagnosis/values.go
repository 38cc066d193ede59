package diagnosis

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/internal/stats"
)

// maxHotKeys is how many of a component's keys are named.
const maxHotKeys = 5

// Values are the users' data in a topology, which only an admin may see.
type Values struct {
	// HotKeys are by component, the hottest first. A share is of all the component's tuples.
	HotKeys  map[string][]stats.HotKey `json:"hot_keys"`
	Blockers []BlockingTuple           `json:"blockers"`
	// Warnings name the workers that did not answer.
	Warnings []string `json:"warnings"`
}

// A BlockingTuple has the values that a [Blocker] lacks.
type BlockingTuple struct {
	Component string `json:"component"`
	Task      int    `json:"task"`
	Tuple     string `json:"tuple"`
}

// Values puts together what the tasks have shown, by id, and the failures to ask them.
func (t Topology) Values(byTask map[int]stats.Values, failures []error) Values {
	all := Values{HotKeys: map[string][]stats.HotKey{}, Blockers: []BlockingTuple{}, Warnings: []string{}}
	for _, c := range t.Components {
		if hot := hotKeysOf(c, byTask); hot != nil {
			all.HotKeys[c.ID] = hot
		}
		for _, task := range c.Tasks {
			if tuple := byTask[task.ID].Blocker; tuple != "" {
				all.Blockers = append(all.Blockers, BlockingTuple{c.ID, task.ID, tuple})
			}
		}
	}
	for _, failure := range failures {
		all.Warnings = append(all.Warnings, failure.Error())
	}
	return all
}

// hotKeysOf weighs each task's keys by that task's part of the component's tuples.
func hotKeysOf(c Component, byTask map[int]stats.Values) (hot []stats.HotKey) {
	for _, task := range c.Tasks {
		if task.Rate.Executed == 0 {
			continue
		}
		for _, key := range byTask[task.ID].HotKeys {
			key.Share *= task.Rate.Executed / c.Rate.Executed
			hot = append(hot, key)
		}
	}
	slices.SortStableFunc(hot, func(a, b stats.HotKey) int { return cmp.Compare(b.Share, a.Share) })
	return hot[:min(len(hot), maxHotKeys)]
}
