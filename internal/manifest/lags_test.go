package manifest

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/galestream/gale/internal/keyspace"
)

func TestEachHashKeepsItsHighestWatermarkThroughRescales(t *testing.T) {
	const mostTasks = 7
	want := map[uint64]int64{}
	for tasks := 1; tasks <= mostTasks; tasks++ {
		for place := range tasks {
			hashes := keyspace.RangeOf(place, tasks)
			want[hashes.First], want[hashes.Last] = 0, 0
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	var c Component
	for checkpoint := range int64(200) {
		parts := make([]TaskPart, 1+random.IntN(mostTasks))
		for i := range parts {
			parts[i] = TaskPart{ID: i, Range: keyspace.RangeOf(i, len(parts)), Watermark: random.Int64N(checkpoint + 1)}
		}
		c = combineComponent(c, nil, parts)
		for hash := range want {
			want[hash] = max(want[hash], parts[keyspace.Owner(hash, len(parts))].Watermark)
			if got := c.WatermarkAt(hash); got != want[hash] {
				t.Fatalf("at checkpoint %d the hash %#x has %d, want %d", checkpoint, hash, got, want[hash])
			}
		}
	}
	var stored Component
	if err := json.Unmarshal([]byte(`{"watermark": 9, "lags": [{"range": {"First": 4, "Last": 5}, "watermark": 2}]}`), &stored); err != nil {
		t.Fatal(err)
	}
	if got := []int64{stored.WatermarkAt(3), stored.WatermarkAt(5), stored.WatermarkAt(6)}; !slices.Equal(got, []int64{9, 2, 9}) {
		t.Errorf("stored lags gave %v", got)
	}
	if level := combineComponent(c, nil, []TaskPart{{Range: keyspace.RangeOf(0, 1), Watermark: c.Watermark}}); level.Lags != nil {
		t.Errorf("tasks that have caught up left the lags %v", level.Lags)
	}
}
