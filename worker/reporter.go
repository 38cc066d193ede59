package worker

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/zkstate"
)

// A reporter tells the cluster how the worker is doing. Tasks never wait for it.
type reporter struct {
	spec    launch.Worker
	state   *zkstate.Client
	log     *slog.Logger
	started time.Time

	errors *errorStore
	// quickInterval is the heartbeat interval while nimbus waits for the topology to drain or start, and otherwise 0.
	quickInterval atomic.Int64
	statusChanged chan struct{}
}

func newReporter(spec launch.Worker, state *zkstate.Client, log *slog.Logger) *reporter {
	return &reporter{
		spec: spec, state: state, log: log, started: time.Now(),
		errors: newErrorStore(spec, state, log), statusChanged: make(chan struct{}, 1),
	}
}

// follow makes the heartbeats quick while nimbus is waiting on them.
func (r *reporter) follow(topology zkstate.TopologyState) {
	var interval int64
	if status := topology.Topology.Status; status == zkstate.Killed || status == zkstate.Rebalancing {
		interval = int64(topology.Assignment.DrainingBeat())
	}
	if r.quickInterval.Swap(interval) == interval {
		return
	}
	select {
	case r.statusChanged <- struct{}{}:
	default:
	}
}

// touchAliveFile shows the supervisor that the process runs, with or without ZooKeeper.
func (r *reporter) touchAliveFile(ctx context.Context) {
	for interval := config.WorkerHeartbeatInterval.Get(r.spec.Node); ; {
		// Changing the time needs no room on a full disk. It follows the monotonic clock, so that it always changes.
		err := os.Chtimes(r.spec.AliveFile, time.Time{}, r.started.Add(time.Since(r.started)))
		if errors.Is(err, os.ErrNotExist) {
			err = os.WriteFile(r.spec.AliveFile, nil, 0o600)
		}
		if err != nil {
			r.log.Warn("cannot show the supervisor that this worker is alive", "error", err)
		}
		if wait.For(ctx, interval) != nil {
			return
		}
	}
}

// beat writes every task's heartbeat to ZooKeeper, until ctx ends.
func (r *reporter) beat(ctx context.Context, figures func() map[int]stats.Task) {
	histories := map[int]*stats.History{}
	for {
		now, beats := time.Now(), map[int]zkstate.Heartbeat{}
		age := now.Sub(r.started)
		for id, task := range withProcessors(figures()) {
			if histories[id] == nil {
				histories[id] = new(stats.History)
			}
			task.StartError = zkstate.Abridge(task.StartError, zkstate.MaxProblemBytes)
			beats[id] = zkstate.Heartbeat{
				Time: now, UptimeSecs: int64(age.Seconds()), Stats: histories[id].Record(withoutValues(task), age),
				WorkerID: r.spec.WorkerID,
			}
		}
		r.warn(ctx, "cannot write heartbeats", r.state.WriteHeartbeats(ctx, r.spec.TopologyID, beats))

		interval := config.TaskHeartbeatInterval.Get(r.spec.Node)
		if quick := time.Duration(r.quickInterval.Load()); quick > 0 {
			interval = min(interval, quick)
		}
		select {
		case <-time.After(interval):
		case <-r.statusChanged:
		case <-ctx.Done():
			return
		}
	}
}

// withoutValues takes tuples out of the texts that the engine has put them in. A heartbeat is shown to any reader.
func withoutValues(task stats.Task) stats.Task {
	for i, text := range task.Warnings {
		task.Warnings[i] = flow.WithoutValues(text)
	}
	if c := task.Checkpoints; c != nil {
		c.LastCause = flow.WithoutValues(c.LastCause)
		c.RecentRollbacks = slices.Clone(c.RecentRollbacks)
		for i, rollback := range c.RecentRollbacks {
			c.RecentRollbacks[i].Cause = flow.WithoutValues(rollback.Cause)
		}
	}
	return task
}

// warn keeps quiet about a worker that is on its way out, which the watch on its assignment deals with.
func (r *reporter) warn(ctx context.Context, message string, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, zkstate.ErrGone) && !errors.Is(err, zkstate.ErrSuperseded) {
		r.log.Warn(message, "error", err)
	}
}
