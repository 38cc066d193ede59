// Package worker runs a topology's tasks: in a process that a supervisor started, or all at once in local mode.
// Programs do not call it themselves; package gale does.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/stats"
)

// A remote is the engine's way to the topology's other workers. Its methods never block.
type remote interface {
	tell(*flow.Verdicts)
	announce(cycle int, congested bool)
	// reached is closed once every worker that this one depends on has answered.
	reached() <-chan struct{}
}

// engineSetup is what differs between a cluster's worker and local mode.
type engineSetup struct {
	plan *program.Plan
	// graph is the submitted one, whose sizes and settings count.
	graph *graph.Topology
	conf  config.Config
	// node is the configuration of the machine.
	node      config.Config
	executors []graph.Range
	grace     time.Duration
	log       *slog.Logger
	// publish stores a component's error. It never blocks.
	publish func(component, text string)
	remote  remote
	claim   func(ctx context.Context, name string) (program.Journal, []byte, error)
}

// An engine runs one worker's tasks, each in its own goroutine.
type engine struct {
	engineSetup
	layout *flow.Layout
	tasks  []*task
	// byID has nil for the tasks of other workers.
	byID   []*task
	gates  map[int]*flow.Gate
	shared *program.SharedValues
	budget *budget.Budget

	active        atomic.Bool
	activated     chan struct{}
	markActivated func()
	stopping      atomic.Bool
	cancel        context.CancelFunc
}

func newEngine(setup engineSetup) *engine {
	e := &engine{
		engineSetup: setup, layout: flow.NewLayout(setup.graph, setup.conf, setup.plan.Concurrency),
		gates: map[int]*flow.Gate{}, activated: make(chan struct{}),
	}
	e.budget = budget.New(int64(config.WorkerMemoryMB.Get(setup.conf) * (1 << 20)))
	e.markActivated = sync.OnceFunc(func() { close(e.activated) })
	e.byID = make([]*task, e.layout.Components[len(e.layout.Components)-1].Tasks.Last+1)
	bolts := 0
	for _, executor := range setup.executors {
		for id := range executor.All() {
			t := newTask(e, id)
			e.tasks, e.byID[id] = append(e.tasks, t), t
			if !t.component.Spout {
				bolts++
			}
		}
	}
	for _, t := range e.tasks {
		gate := e.gate(t.component.Cycle)
		t.outbox = flow.NewOutbox(e.layout, flow.Wiring{
			Task: t.id, Log: t.log, Report: t.report, Gate: gate, Tell: e.tell, NewChooser: t.newChooser,
			IsLocal: func(id int) bool { return e.local(id) != nil }, Observe: e.plan.Probe.Emitted,
		})
		if !t.component.Spout {
			t.inbox, t.heard = flow.NewInbox(e.layout, t.id, bolts, gate), e.layout.NewSenderMarks(t.component)
		}
	}
	for _, t := range e.tasks {
		if t.inbox != nil {
			e.connect(t.id, t.inbox)
		}
	}
	return e
}

func (e *engine) local(id int) *task {
	if id < 0 || id >= len(e.byID) {
		return nil
	}
	return e.byID[id]
}

func (e *engine) gate(cycle int) *flow.Gate {
	if cycle != 0 && e.gates[cycle] == nil {
		e.gates[cycle] = flow.NewGate(func(congested bool) { e.remote.announce(cycle, congested) })
	}
	return e.gates[cycle]
}

// connect sends all that is for task id to sink, and reports whether the former sink may have lost tuples.
func (e *engine) connect(id int, sink flow.Sink) (lost bool) {
	for _, t := range e.tasks {
		lost = t.outbox.Connect(id, sink) || lost
	}
	return lost
}

func (e *engine) tell(v *flow.Verdicts) {
	if spout := e.local(v.Spout); spout == nil {
		e.remote.tell(v)
	} else if spout.component.Spout {
		spout.outbox.Hear(v)
	}
}

// failUpstream fails what the local spouts have sent towards any of the components.
func (e *engine) failUpstream(components ...*flow.Component) {
	for _, t := range e.tasks {
		for _, c := range components {
			if t.component.Spout && e.layout.Shape.Reaches(t.component.ID, c.ID) {
				t.outbox.FailSent()
				break
			}
		}
	}
}

// taskLabel marks a task's goroutines, and those that they start, in profiles.
const taskLabel = "task"

// start starts the tasks. They call no user code until the topology is active, and run until [engine.stop].
func (e *engine) start() {
	ctx, cancel := context.WithCancel(context.Background())
	e.cancel, e.shared = cancel, new(program.SharedValues)
	for _, t := range e.tasks {
		t.handle = program.NewTask(program.Surroundings{ID: t.id, Layout: e.layout, Log: t.log, Report: t.report, Shared: e.shared, Claim: e.claim, AcksFrom: t.outbox.AcksFrom})
		go pprof.Do(ctx, pprof.Labels("component", t.component.ID, taskLabel, strconv.Itoa(t.id)), t.run)
	}
}

func (e *engine) setActive(active bool) {
	if e.active.Swap(active) == active {
		return
	}
	e.markActivated()
	for _, t := range e.tasks {
		nudge(t.statusChanged)
	}
}

// stop ends the tasks and then the shared values. It gives up on, and names, whatever outlasts the grace.
func (e *engine) stop() error {
	deadline, cancel := context.WithTimeout(context.Background(), e.grace)
	defer cancel()
	e.stopping.Store(true)
	e.cancel()
	for _, t := range e.tasks {
		t.outbox.StopWaiting()
	}
	var errs []error
	var blocked []string
	for _, t := range e.tasks {
		if endsBefore(deadline, t.done) {
			errs = append(errs, t.closeError)
		} else {
			blocked = append(blocked, fmt.Sprintf("%s (task %d)", t.component.ID, t.id))
			t.outbox.Retire()
		}
	}
	if len(blocked) > 0 {
		return errors.Join(append(errs, fmt.Errorf("%s did not return within %v of being stopped; heed the context, or raise %s",
			strings.Join(blocked, ", "), e.grace, config.ShutdownGrace.Name))...)
	}
	if err := protect(e.shared.Close); err != nil {
		errs = append(errs, fmt.Errorf("closing a shared value: %w", err))
	}
	return errors.Join(errs...)
}

// stats returns each task's figures, by id.
func (e *engine) stats() map[int]stats.Task {
	active := e.active.Load()
	figures := make(map[int]stats.Task, len(e.tasks))
	for _, t := range e.tasks {
		own := t.outbox.Stats()
		own.Started, own.Idle, own.Metrics = t.started.Load(), own.Idle && !active, t.handle.Metrics()
		own.Warnings = t.handle.Warnings()
		own.Restarts, own.Errors = t.restarts.Load(), t.errorCount.Load()
		if t.addLoad(&own); t.inbox != nil {
			own.Queued = int64(t.inbox.Queued())
		}
		if problem := t.startError.Load(); problem != nil {
			own.StartError = *problem
		}
		figures[t.id] = own
	}
	return figures
}
