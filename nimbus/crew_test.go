package nimbus_test

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/zkstate"
)

// A crew plays supervisors and their workers, as far as a change needs them. Its zero value does everything asked.
type crew struct {
	// busy keeps topologies from draining, unfetched keeps them from being distributed, and broken from passing a trial.
	busy, unfetched, broken atomic.Bool
}

const (
	brokenText    = "lines could not start: no such table"
	unfetchedText = "no space left on device"
)

// employ registers a supervisor, whose id is its host, for the crew to play.
func (c *cluster) employ(crew *crew, host string, ports ...int) {
	c.t.Helper()
	state, before := c.connect(), len(c.read().Supervisors)
	c.background(func(ctx context.Context) {
		_ = state.RegisterSupervisor(ctx, zkstate.Supervisor{ID: host, Host: host, Ports: ports, Platform: platform, Started: time.Now()})
	})
	c.background(func(ctx context.Context) {
		for ticks := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if now, err := state.Cluster(ctx); err == nil {
				state.SetProgress(crew.play(ctx, c, host, now.Topologies))
			}
		}
	})
	testenv.Eventually(c.t, "the supervisor to register", func() bool { return len(c.read().Supervisors) > before })
}

func (crew *crew) play(ctx context.Context, c *cluster, host string, topologies []zkstate.TopologyState) zkstate.Progress {
	progress := zkstate.Progress{Unfetched: map[string]string{}}
	for _, t := range topologies {
		figures := stats.Task{Started: true, Idle: t.Topology.Status != zkstate.Active && !crew.busy.Load()}
		if t.Topology.OnTrial() && crew.broken.Load() {
			figures.Started, figures.StartError = false, brokenText
		}
		for _, w := range t.Assignment.Workers {
			if w.Host == host {
				_ = c.beat(ctx, t.ID, w, figures) // it may have been superseded
			}
		}
		switch alternate := t.Assignment.Alternate; {
		case alternate == nil || !slices.Contains(alternate.Supervisors, host):
		case crew.unfetched.Load():
			progress.Unfetched[zkstate.DistID(t.ID, alternate.Revision)] = unfetchedText
		default:
			progress.Fetched = append(progress.Fetched, zkstate.DistID(t.ID, alternate.Revision))
		}
	}
	return progress
}

// awaitStage and awaitNoChange are of the topology "t".
func (c *cluster) awaitStage(stage zkstate.Stage) {
	c.t.Helper()
	testenv.Eventually(c.t, "the stage "+string(stage), func() bool {
		change := c.topology("t").Topology.Change
		return change != nil && change.Stage == stage
	})
}

func (c *cluster) awaitNoChange() (t zkstate.TopologyState) {
	c.t.Helper()
	testenv.Eventually(c.t, "the change to end", func() bool {
		t = c.topology("t")
		return t.Topology.Change == nil
	})
	return t
}
