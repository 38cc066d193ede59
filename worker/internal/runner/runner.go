// Package runner runs one worker's share of a checkpointed topology. It carries out what package checkpoint decides, with
// the engine, the links, the store and the commit record, and decides nothing itself.
//
// coordinator.go and commits.go drive the coordinator, and participant.go, run.go and restore.go the participant.
// control.go is the link between the two. status.go and requests.go serve the rest of the worker, and queries.go and
// committed.go answer queries of state.
package runner

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/queries"
	"github.com/galestream/gale/worker/internal/engine"
	"github.com/galestream/gale/worker/internal/mesh"
	"github.com/galestream/gale/zkstate"
)

// Setup is what differs between a cluster's worker and local mode.
type Setup struct {
	// Engine has been started. The runner stops it.
	Engine *engine.Engine
	Plan   *program.Plan
	// Graph is the submitted one. Config is the topology's, and Node that of the machine.
	Graph        *graph.Topology
	Config, Node config.Config
	Storage      Storage
	Self         zkstate.Worker
	// Mesh is nil in local mode. That gives up on state that it cannot claim or restore, since no other host can come back.
	Mesh *mesh.Runs
	// MayDropState lets a checkpoint be restored that has state which the graph no longer declares.
	MayDropState bool
	Log          *slog.Logger
}

// A Runner is a worker's participant and, if the worker has task 1, the topology's coordinator.
type Runner struct {
	setup       Setup
	participant *participant
	// coordinator is nil in the other workers.
	coordinator *coordinator
	// drpc is nil unless some state is queryable.
	drpc queries.Links
	// isOnTrial says that a replace may yet be undone. It holds until the assignment says otherwise.
	isOnTrial atomic.Bool
	// isKilled says that the topology will not run again.
	isKilled atomic.Bool

	// ctx ends when the runner is stopped, and failure when it cannot go on.
	ctx        context.Context
	cancel     context.CancelFunc
	failure    context.Context
	fail       context.CancelCauseFunc
	goroutines sync.WaitGroup
}

// Start makes a runner. No run starts before [Runner.Follow].
func Start(setup Setup) *Runner {
	r := &Runner{setup: setup}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.failure, r.fail = context.WithCancelCause(context.Background())
	r.isOnTrial.Store(true)
	if len(setup.Plan.Queries) > 0 {
		r.drpc = setup.Plan.Queries[0].Connect(setup.Node, setup.Config, setup.Plan.LocalCalls, setup.Log)
	}
	r.participant = newParticipant(r)
	if setup.Engine.Exchange().IsLocal(mesh.CoordinatorTask) {
		r.coordinator = newCoordinator(r)
	}
	r.goroutines.Go(r.participant.serve)
	return r
}

// Follow applies the topology's assignment. It may not be called during or after [Runner.Stop].
func (r *Runner) Follow(workers []zkstate.Worker, onTrial bool) {
	r.isOnTrial.Store(onTrial)
	if r.setup.Mesh != nil {
		r.setup.Mesh.Follow(workers)
	}
	if r.coordinator != nil {
		r.coordinator.follow(workers, onTrial)
	}
}

// ServeCoordinator takes orders from conn, in place of any earlier one, until that breaks or ctx ends.
func (r *Runner) ServeCoordinator(ctx context.Context, conn net.Conn) {
	r.participant.listen(ctx, conn)
}

// Failed is closed once the runner cannot go on, and the worker must stop. [Runner.Err] then says why.
func (r *Runner) Failed() <-chan struct{} { return r.failure.Done() }

// Err is nil until the runner has failed.
func (r *Runner) Err() error { return context.Cause(r.failure) }

// NoteKilled comes before [Runner.Stop] if the topology has been killed.
func (r *Runner) NoteKilled() { r.isKilled.Store(true) }

// Stop stops the engine, and returns its error. What no checkpoint covers is lost.
func (r *Runner) Stop() error {
	r.cancel()
	if r.coordinator != nil {
		r.coordinator.stop()
	}
	r.goroutines.Wait()
	if r.drpc != nil {
		defer r.closeQueries()
	}
	return r.participant.stop()
}

// failIfLocal gives up in local mode, on what a cluster would wait out.
func (r *Runner) failIfLocal(err error) {
	if r.setup.Mesh == nil {
		r.fail(err)
	}
}
