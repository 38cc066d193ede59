package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/stats"
)

// A Remote is the engine's way to the topology's other workers. Its methods never block.
type Remote interface {
	flow.Remote
	// Reached is closed once every worker that this one depends on has answered.
	Reached() <-chan struct{}
}

// Setup is what differs between a cluster's worker and local mode.
type Setup struct {
	Plan *program.Plan
	// Graph is the submitted one, whose sizes and settings count.
	Graph *graph.Topology
	// Config is the topology's, and Node that of the machine.
	Config, Node config.Config
	Executors    []graph.Range
	// Grace is how long the tasks have to stop.
	Grace time.Duration
	Log   *slog.Logger
	// Publish hears of each error that is logged. Count hears of every one, with any secrets still in it. Either may be
	// nil, and neither blocks.
	Publish func(component, text string)
	Count   func(component, text string, isCrash bool)
	Remote  Remote
	// GiveUp is nil on a cluster. In local mode it hears of a component's error that trying again cannot mend. It never blocks.
	GiveUp func(error)
	// Claim is [program.Surroundings.Claim].
	Claim func(ctx context.Context, name string) (program.Journal, []byte, error)
}

// An Engine runs one worker's tasks.
type Engine struct {
	setup    Setup
	layout   *flow.Layout
	exchange *flow.Exchange
	tasks    []*task
	shared   program.SharedValues
	recovery recovery

	// active says that the spouts are to be asked for tuples.
	active atomic.Bool
	// mayOpen is closed by allowOpening, once the components may be given their first call.
	mayOpen      chan struct{}
	allowOpening func()
	stopping     atomic.Bool
	willResume   atomic.Bool
	// ctx ends when the engine stops.
	ctx    context.Context
	cancel context.CancelFunc

	// run is the latest of a checkpointed topology, or nil.
	run        atomic.Pointer[engineRun]
	suspects   suspects
	holdLimits holdLimits
}

// New makes an engine whose tasks have not started. Its links must be connected to [Engine.Exchange] before they do.
func New(setup Setup) *Engine {
	e := &Engine{setup: setup, layout: flow.NewLayout(setup.Graph, setup.Config, setup.Plan.Concurrency), mayOpen: make(chan struct{})}
	e.exchange = flow.NewExchange(e.layout, setup.Executors, setup.Remote)
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.recovery = failTrees{e}
	if e.layout.Checkpointed {
		e.recovery = rollBack{}
	}
	e.allowOpening = sync.OnceFunc(func() { close(e.mayOpen) })
	for _, executor := range setup.Executors {
		for id := range executor.All() {
			e.tasks = append(e.tasks, newTask(e, id))
		}
	}
	return e
}

// Exchange returns the data plane of the engine's tasks.
func (e *Engine) Exchange() *flow.Exchange { return e.exchange }

// Start starts a tracked topology's tasks, which run until [Engine.Stop]; those of a checkpointed one wait for
// [Engine.BeginRun]. They call no user code until the topology has been active, or [Engine.OpenComponents] has been called.
func (e *Engine) Start() {
	if e.layout.Checkpointed {
		return
	}
	for _, t := range e.tasks {
		t.start(e.ctx)
	}
}

// OpenComponents has Open and Prepare called even though the spouts are paused.
func (e *Engine) OpenComponents() { e.allowOpening() }

// SetActive starts or stops the calls of NextTuple. The first activation also lets Open and Prepare be called.
func (e *Engine) SetActive(active bool) {
	if e.active.Swap(active) == active {
		return
	}
	e.allowOpening()
	for _, t := range e.tasks {
		if t.component.Spout {
			t.interrupt()
			nudge(t.statusChanged)
		}
	}
	e.rouseCouriers()
	if !active {
		e.askForLastCheckpoint()
	}
}

// LinkRestored says that tuples for the bolts may have been lost with a link or a worker, and that the way to them is
// open again.
func (e *Engine) LinkRestored(bolts ...*flow.Component) { e.recovery.linkRestored(bolts) }

// Stop ends the tasks and then the shared values. It gives up on, and names, whatever outlasts the grace.
func (e *Engine) Stop() error {
	e.stopping.Store(true)
	e.cancel()
	for _, t := range e.tasks {
		t.interrupt()
		t.flow.Output.StopWaiting()
	}

	hanging, hangErr := e.awaitTasks(e.tasks, "being stopped")
	var errs []error
	for _, t := range e.tasks {
		if !hanging[t] {
			errs = append(errs, t.closeError)
		} else if out := t.collector.Load(); out != nil {
			out.Retire()
		}
	}
	if hangErr != nil {
		// The shared values stay open, since the tasks that hang may still use them.
		return errors.Join(append(errs, hangErr)...)
	}
	if err := isolate(e.shared.Close); err != nil {
		errs = append(errs, fmt.Errorf("closing a shared value: %w", err))
	}
	return errors.Join(errs...)
}

// awaitTasks gives tasks that have been told to stop the grace to do so. It returns those that have not, and an error
// that names them and the occasion.
func (e *Engine) awaitTasks(tasks []*task, occasion string) (hanging map[*task]bool, _ error) {
	deadline, cancel := context.WithTimeout(context.Background(), e.setup.Grace)
	defer cancel()
	hanging = map[*task]bool{}
	var names []string
	for _, t := range tasks {
		if !endsBefore(deadline, t.done) {
			hanging[t] = true
			names = append(names, t.name())
		}
	}
	if names == nil {
		return hanging, nil
	}
	return hanging, fmt.Errorf("%s did not return within %v of %s; heed the context, or raise %s",
		strings.Join(names, ", "), e.setup.Grace, occasion, config.ShutdownGrace.Name)
}

// Stats sends every batch that is waiting to fill, and returns each task's figures, by id.
func (e *Engine) Stats() map[int]stats.Task {
	isActive := e.active.Load()
	figures := make(map[int]stats.Task, len(e.tasks))
	for _, t := range e.tasks {
		figures[t.id] = t.stats(isActive)
	}
	return figures
}

// AddTap shows tap the tuples of a component's local tasks, until remove is called. It returns how many those are.
func (e *Engine) AddTap(component *flow.Component, tap *flow.Tap) (tasks int, remove func()) {
	var removals []func()
	for _, t := range e.tasks {
		if t.component == component {
			removals = append(removals, t.flow.AddTap(tap))
		}
	}
	return len(removals), func() {
		for _, remove := range removals {
			remove()
		}
	}
}
