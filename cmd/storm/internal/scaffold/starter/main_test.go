package main

import (
	"maps"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
)

func TestWordsAreCounted(t *testing.T) {
	// The test takes the spout's place, and moves the clock itself.
	galetest.Topology(wordcount.With(params{})).Feed("sentences").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("sentences", "blow wind blow")
		run.Emit("sentences", "wind and rain")
		run.Advance(2 * time.Second)

		counts := map[string]int64{}
		for _, tuple := range run.Tuples("count", "default") {
			counts[tuple.String(0)] += tuple.Int(1)
		}
		if want := map[string]int64{"blow": 2, "wind": 2, "and": 1, "rain": 1}; !maps.Equal(counts, want) {
			t.Errorf("got %v; want %v", counts, want)
		}
		if acked := run.Acked("sentences"); len(acked) != 2 {
			t.Errorf("only %v were acked", acked)
		}
	})
}
