package graph

import (
	"fmt"
	"maps"
	"slices"

	"github.com/galestream/gale/internal/config"
)

// Doubts returns what is allowed in t and its own conf, but is most likely a slip.
func Doubts(t *Topology, conf config.Config) []string {
	doubts := misspellings("", conf)
	for _, c := range t.Components {
		doubts = append(doubts, misspellings(describe(c)+": ", c.Config)...)
		if !c.Spout && len(c.Inputs) == 0 && config.TickInterval.Get(config.Merge(conf, c.Config)) == 0 {
			doubts = append(doubts, fmt.Sprintf("%s will get no tuples: give it a grouping, such as ShuffleGrouping", describe(c)))
		}
	}
	return doubts
}

func misspellings(prefix string, conf config.Config) (warnings []string) {
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		if warning := config.Misspelling(key); warning != "" {
			warnings = append(warnings, prefix+warning)
		}
	}
	return warnings
}
