package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/zkstate"
)

const platform = "linux/amd64"

// A fleet is supervisors and workers that do in ZooKeeper what real ones do, each in a session of its own, and nothing else.
// They listen nowhere, and their hosts are only names.
type fleet struct {
	conf    config.Config
	log     *slog.Logger
	running context.Context
	cancel  context.CancelFunc
	group   errgroup.Group

	// started counts the workers that supervisors were ever told to start, and beating those that run and have reported.
	started, beating atomic.Int64
}

func newFleet(ctx context.Context, conf config.Config, log *slog.Logger) *fleet {
	f := &fleet{conf: conf, log: log}
	f.running, f.cancel = context.WithCancel(ctx)
	return f
}

func (f *fleet) stop() error {
	f.cancel()
	return f.group.Wait()
}

// spawn runs a daemon's two activities in one new session.
func (f *fleet) spawn(ctx context.Context, watch func(*zkstate.Client), report func(*zkstate.Client) error) {
	f.group.Go(func() error {
		state, err := zkstate.Connect(ctx, f.conf, f.log)
		if err != nil {
			return err
		}
		defer state.Close()
		var reporting errgroup.Group
		reporting.Go(func() error { return report(state) })
		watch(state)
		return reporting.Wait()
	})
}

// A job is one life of a worker.
type job struct {
	topologyID string
	launch.WorkerID
}

// What the executors of one worker ask for together. A supervisor offers twice that for each slot, since the executors
// may not divide evenly.
const workerCPU, workerMB = 100.0, 256.0

const hostsPerRack = 40

func newSupervisor(number, slots int) zkstate.Supervisor {
	s := zkstate.Supervisor{
		ID: fmt.Sprintf("00000000-0000-0000-0000-%012d", number), Host: fmt.Sprintf("node-%d.invalid", number),
		Platform: platform, Started: time.Now(), Rack: fmt.Sprint("rack", number/hostsPerRack),
		Resources: resource.Map{resource.CPU: 2 * workerCPU * float64(slots), resource.Memory: 2 * workerMB * float64(slots)},
	}
	for slot := range slots {
		s.Ports = append(s.Ports, 6700+slot)
	}
	return s
}

// addSupervisors registers each in a session of its own. The first reads the assignments, and starts the workers of all.
func (f *fleet) addSupervisors(group []zkstate.Supervisor) {
	isInGroup := map[string]bool{}
	for _, s := range group {
		isInGroup[s.ID] = true
	}
	jobs := map[job]context.CancelFunc{}
	assign := func(assignments map[string]zkstate.Assignment) {
		former := jobs
		jobs = map[job]context.CancelFunc{}
		for id, assignment := range assignments {
			for _, w := range assignment.Workers {
				if !isInGroup[w.SupervisorID] {
					continue
				}
				j := job{id, w.ID()}
				jobs[j] = former[j]
				if jobs[j] == nil {
					jobs[j] = f.addWorker(id, w)
				}
				delete(former, j)
			}
		}
		for _, stop := range former {
			stop()
		}
	}
	for i, s := range group {
		watch := func(state *zkstate.Client) {
			if i == 0 {
				state.WatchAssignments(f.running, assign)
			}
		}
		f.spawn(f.running, watch, func(state *zkstate.Client) error { return state.RegisterSupervisor(f.running, s) })
	}
}

func (f *fleet) addWorker(topologyID string, self zkstate.Worker) context.CancelFunc {
	f.started.Add(1)
	ctx, stop := context.WithCancel(f.running)
	w := &worker{fleet: f, topologyID: topologyID, self: self, changed: make(chan struct{}, 1)}
	f.spawn(ctx,
		func(state *zkstate.Client) { state.WatchTopology(ctx, topologyID, w.follow) },
		func(state *zkstate.Client) error { w.beat(ctx, state); return nil })
	return stop
}

type worker struct {
	*fleet
	topologyID string
	self       zkstate.Worker
	topology   atomic.Pointer[zkstate.TopologyState]
	changed    chan struct{}
}

func (w *worker) follow(topology *zkstate.TopologyState) {
	if topology == nil {
		return // its supervisor stops it
	}
	w.topology.Store(topology)
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *worker) beat(ctx context.Context, state *zkstate.Client) {
	var due <-chan time.Time
	var progress int64
	for reported := false; ; {
		select {
		case <-due:
		case <-w.changed:
		case <-ctx.Done():
			if reported {
				w.beating.Add(-1)
			}
			return
		}
		topology, interval := w.topology.Load(), config.TaskHeartbeatInterval.Get(w.conf)
		draining := topology.Topology.Status != zkstate.Active
		if draining {
			interval = min(interval, topology.Assignment.DrainingBeat())
		} else {
			progress += 123_456
		}
		switch err := state.WriteHeartbeats(ctx, w.topologyID, w.heartbeats(progress, draining)); {
		case err == nil && !reported:
			reported = true
			w.beating.Add(1)
		case err != nil && ctx.Err() == nil && !errors.Is(err, zkstate.ErrGone):
			w.log.Warn("cannot write heartbeats", "error", err)
		}
		due = time.After(interval)
	}
}

// heartbeats are as large as those of a bolt with one input and one output.
func (w *worker) heartbeats(n int64, idle bool) map[int]zkstate.Heartbeat {
	beat := zkstate.Heartbeat{
		Time: time.Now(), WorkerID: w.self.ID(),
		Stats: stats.Task{
			Started: true, Idle: idle, Progress: n,
			Outputs: []stats.Output{{Stream: "default", Emitted: n, Transferred: n}},
			Inputs:  []stats.Input{{Source: "source", Stream: "default", Executed: n, Acked: n, ExecuteNanos: float64(n), ProcessNanos: float64(n)}},
		},
	}
	beats := map[int]zkstate.Heartbeat{}
	for _, executor := range w.self.Executors {
		for task := range executor.All() {
			beats[task] = beat
		}
	}
	return beats
}
