package zkstate

import (
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/internal/graph"
)

func TestADrainingTopologyWritesNoFasterThanZooKeeperBears(t *testing.T) {
	for _, test := range []struct {
		workers, tasksEach int
		want               time.Duration
	}{{3, 10, 200 * time.Millisecond}, {500, 1, time.Second}, {200, 50, 2 * time.Second}} {
		worker := Worker{Executors: []graph.Range{{First: 1, Last: test.tasksEach}}}
		got := Assignment{Workers: slices.Repeat([]Worker{worker}, test.workers)}.DrainingBeat()
		if got != test.want {
			t.Errorf("%d workers of %d tasks beat every %v, want %v", test.workers, test.tasksEach, got, test.want)
		}
	}
}
