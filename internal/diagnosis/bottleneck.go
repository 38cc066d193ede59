package diagnosis

import (
	"fmt"

	"github.com/galestream/gale/internal/graph"
)

// A Bottleneck is the bolt that limits a topology.
type Bottleneck struct {
	Component string `json:"component"`
	// Reason gives the evidence, and what may help.
	Reason string `json:"reason"`
}

// A bolt is a bottleneck if a task of it is saturated, or is busy while a component upstream waits. A spout never is,
// since it has no busy time.
const (
	saturated = 0.9
	busy      = 0.6
	waiting   = 0.2
	// skewed is the skew from which more tasks would not help.
	skewed = 1.5
	// skewTuples is how many tuples each task must have had, on average, for a skew not to be chance.
	skewTuples = 40
)

func findBottleneck(components []Component, paths graph.Paths) (found *Bottleneck) {
	var most float64
	for _, c := range components {
		if c.Spout || c.Busy < busy || c.Busy <= most {
			continue
		}
		var held Component
		upstream := paths.Upstream(c.ID)
		for _, other := range components {
			if other.ID != c.ID && upstream[other.ID] && other.Blocked > held.Blocked {
				held = other
			}
		}
		if c.Busy >= saturated || held.Blocked >= waiting {
			most, found = c.Busy, &Bottleneck{c.ID, explain(c, held)}
		}
	}
	return found
}

func explain(c, held Component) string {
	reason := fmt.Sprintf("It is busy %.0f%% of the time", 100*c.Busy)
	if held.Blocked >= waiting {
		reason += fmt.Sprintf(", while %s waits %.0f%% of the time", held.ID, 100*held.Blocked)
	}
	switch {
	case c.StuckMillis > 0:
		return reason + ". A task is stuck in one call, and its stack is among the errors."
	case c.Skewed:
		return reason + fmt.Sprintf(". One task gets %.1f times its share of the tuples: look for a hot key.", c.Skew)
	}
	return reason + ". " + usualCure
}

const usualCure = "Give it more tasks or, if it waits for I/O, more concurrency; a profile shows which."
