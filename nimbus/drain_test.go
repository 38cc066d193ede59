package nimbus_test

import (
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/zkstate"
)

func TestAKillEndsOnceNothingMovesAndNotBefore(t *testing.T) {
	c := newCluster(t)
	c.supervisor("a", 1, 2, 3, 4, 5, 6)
	d := c.nimbus(config.Config{config.MessageTimeout.Name: 3600, config.TaskTimeout.Name: never})
	holding := stats.Task{Started: true, Pending: 5}
	executing := stats.Task{Started: true, Pending: 5, Queued: 1}
	start := func(name string, workers, tickSecs int, figures stats.Task) (stopBeating func()) {
		s := d.submission(name, workers)
		s.Topology.Components[1].Config[config.TickInterval.Name] = tickSecs
		must(t, d.Submit(t.Context(), s))
		topology := c.topology(name)
		return c.keepBeating(topology.ID, topology.Assignment.Workers[0], figures)
	}
	start("in one long call", 1, 1, executing)
	start("awaiting a slow tick", 1, 600, holding)
	start("unheard", 1, 1, holding)()
	start("half started", 2, 1, holding)
	start("holding", 1, 1, holding)

	for _, name := range []string{"in one long call", "awaiting a slow tick", "unheard", "half started"} {
		must(t, d.Kill(t.Context(), name, nil))
	}
	killed := time.Now()
	must(t, d.Kill(t.Context(), "holding", nil))
	c.awaitRemoval("holding")
	if waited := time.Since(killed); waited < 10*time.Second {
		t.Errorf("the wait ended after %v", waited)
	}
	c.awaitRemoval("half started")
	for _, name := range []string{"in one long call", "awaiting a slow tick", "unheard"} {
		if got := c.topology(name).Topology.Status; got != zkstate.Killed {
			t.Errorf("%s is %s", name, got)
		}
	}
}
