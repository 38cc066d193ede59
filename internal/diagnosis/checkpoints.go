package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

// What a checkpointed topology promises of each tuple's effect on its state.
const (
	ExactlyOnce = "exactly once"
	AtLeastOnce = "at least once"
)

// A Guarantee is what holds for a checkpointed topology's state under any fault.
type Guarantee struct {
	Level string `json:"level"`
	// Limits are what keeps it from being exactly once.
	Limits []Limit `json:"limits"`
}

// A Limit is one component's weakening of the [Guarantee].
type Limit struct {
	Component string `json:"component"`
	// Reason is a sentence.
	Reason string `json:"reason"`
}

// guaranteeOf is nil for a tracked topology.
func guaranteeOf(t *graph.Topology, paths graph.Paths, readings map[string][]Reading) *Guarantee {
	if !t.Checkpointed() {
		return nil
	}
	var stateful []string
	for _, c := range t.Components {
		if !c.Spout && c.HasState() {
			stateful = append(stateful, c.ID)
		}
	}
	feedsState := paths.Upstream(stateful...)
	guarantee := &Guarantee{Level: ExactlyOnce, Limits: []Limit{}}
	for _, c := range downwards(t, paths) {
		if c.Spout && !c.HasState() && (feedsState[c.ID] || len(stateful) == 0) {
			guarantee.Limits = append(guarantee.Limits, Limit{c.ID, fmt.Sprintf(
				"Spout %q keeps no position in state, so results are exact only until its own worker dies. What it emits without a message id can be lost.", c.ID)})
		}
		if slices.ContainsFunc(readings[c.ID], holdsAcrossCheckpoints) {
			guarantee.Limits = append(guarantee.Limits, Limit{c.ID, fmt.Sprintf("Bolt %q holds tuples across checkpoints, so some may count twice.", c.ID)})
		}
	}
	if len(guarantee.Limits) > 0 {
		guarantee.Level = AtLeastOnce
	}
	return guarantee
}

func holdsAcrossCheckpoints(r Reading) bool {
	return slices.ContainsFunc(r.Stats.Warnings, func(text string) bool { return strings.Contains(text, stats.HoldsAcrossCheckpoints) })
}

// checkpointsOf returns the coordinator's latest report, or nil if it is silent.
func checkpointsOf(readings []Reading) *stats.Checkpoints {
	for _, r := range readings {
		if r.Stats.Checkpoints != nil && !r.Silent {
			return r.Stats.Checkpoints
		}
	}
	return nil
}
