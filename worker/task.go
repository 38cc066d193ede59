package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker/internal/loginfo"
	"github.com/galestream/gale/zkstate"
)

// A task runs instances of one component, one after another, until the engine stops.
type task struct {
	engine    *engine
	id        int
	component *flow.Component
	log       *slog.Logger
	debug     bool
	isShell   bool
	handle    *program.Task
	outbox    *flow.Outbox
	inbox     *flow.Inbox // nil for a spout

	statusChanged chan struct{}
	started       atomic.Bool
	startError    atomic.Pointer[string]
	activity
	// inHand is the batch that a bolt is executing. It outlives an instance that panics.
	inHand openBatch
	// heard has the watermarks of a bolt's senders.
	heard flow.SenderMarks

	reports    *rate.Limiter
	unreported atomic.Int64
	failures   failureLog // a spout's

	errorCount, restarts atomic.Int64

	done       chan struct{}
	closeError error
}

func newTask(e *engine, id int) *task {
	component := e.layout.ComponentOf(id)
	burst := config.ErrorsPerInterval.Get(component.Config)
	return &task{
		engine: e, id: id, component: component, log: e.log.With("component", component.ID, "task", id),
		debug: config.Debug.Get(component.Config), statusChanged: make(chan struct{}, 1), done: make(chan struct{}),
		isShell:  e.graph.Component(component.ID).Code.Language == graph.Shell,
		activity: activity{layout: e.layout, callStarts: make([]atomic.Int64, component.Concurrency)},
		reports:  rate.NewLimiter(rate.Every(config.ErrorInterval.Get(component.Config)/time.Duration(burst)), burst),
	}
}

// newChooser leaves the user's code until the first emit, where a panic costs only this task its instance.
func (t *task) newChooser(bolt string, input graph.Input, tasks []int) flow.Chooser {
	factory := t.engine.plan.Choosers[program.Subscription{Bolt: bolt, Source: input.Source, Stream: input.Stream}]
	chooser := sync.OnceValue(func() flow.Chooser { return factory(tasks) })
	return func(tuple *flow.Tuple) []int { return chooser()(tuple) }
}

// An instance is one life of a component.
type instance interface {
	open(ctx context.Context) error
	// serve returns when the engine stops, or with a [*panicError].
	serve(ctx context.Context) error
	// abandon fails what the instance held when it panicked.
	abandon(message string)
	close(ctx context.Context) error
}

func (t *task) newInstance() instance {
	out := t.outbox.NewCollector()
	if t.isShell {
		if t.component.Spout {
			return &shellSpout{shellParent: shellParent{task: t, out: out}}
		}
		return &shellBolt{shellParent: shellParent{task: t, out: out}}
	}
	if t.engine.graph.Component(t.component.ID).Code.Language == graph.LogInfo {
		return &basicInstance{task: t, bolt: loginfo.Bolt{}, out: out}
	}
	switch factory := t.engine.plan.Factories[t.component.ID].(type) {
	case func() topology.Spout:
		return &spoutInstance{task: t, spout: factory(), out: out}
	case func() topology.Bolt:
		return &boltInstance{task: t, bolt: factory(), out: out}
	case func() topology.BasicBolt:
		return &basicInstance{task: t, bolt: factory(), out: out}
	default:
		panic(fmt.Sprintf("component %q has a factory of type %T", t.component.ID, factory))
	}
}

func (t *task) public() *topology.Task { return (*topology.Task)(t.handle) }

func (t *task) run(ctx context.Context) {
	defer close(t.done)
	ctx = program.WithTask(ctx, t.handle)
	if !t.awaitStart(ctx) {
		return
	}
	delays := backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: 2, MaxInterval: 5 * time.Second}
	for first := true; ; first = false {
		t.live(ctx)
		var delay time.Duration
		if t.clear(worked) || first {
			delays.Reset()
		} else {
			delay = delays.NextBackOff()
		}
		if !sleep(ctx, delay) {
			return
		}
		t.restarts.Add(1)
	}
}

// awaitStart holds a spout until acks can reach it. A bolt also starts for a tuple: its topology was active once.
func (t *task) awaitStart(ctx context.Context) bool {
	var input <-chan struct{}
	if t.inbox != nil {
		input = t.inbox.Wake()
	} else if !endsBefore(ctx, t.engine.remote.reached()) {
		return false
	}
	select {
	case <-t.engine.activated:
	case <-input:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// live runs one instance from its making to its Close or Cleanup.
func (t *task) live(taskContext context.Context) {
	ctx, cancel := context.WithCancel(taskContext)
	defer cancel()
	defer t.outbox.Retire()
	share := budget.Half
	if t.component.Spout {
		share = budget.Quarter
	}
	t.handle.Begin(t.engine.budget.Open(share))
	defer t.handle.End()
	t.setInline(!t.isShell)
	defer t.setInline(false)
	var current instance
	if err := protect(func() error { current = t.newInstance(); return current.open(ctx) }); err != nil {
		if ctx.Err() == nil {
			t.startError.Store(new(zkstate.Abridge(secret.Scrub(fmt.Sprintf("%s could not start: %v", t.component.ID, err)), zkstate.MaxProblemBytes)))
			t.report(fmt.Errorf("could not start, and will be tried again: %w", err))
		}
		return
	}
	t.startError.Store(nil)
	t.started.Store(true)
	defer t.started.Store(false)
	if crash := (*panicError)(nil); errors.As(protect(func() error { return current.serve(ctx) }), &crash) {
		t.report(crash)
		current.abandon(crash.summary)
		t.outbox.Retire()
	}
	cancel()

	// A component that heeds this deadline has time to return before the engine gives up on it.
	closing, release := context.WithTimeout(context.WithoutCancel(ctx), t.engine.grace*9/10)
	defer release()
	if err := protect(func() error { return current.close(closing) }); err != nil {
		t.report(fmt.Errorf("closing: %w", err))
		if taskContext.Err() != nil {
			t.closeError = fmt.Errorf("closing %s (task %d): %w", t.component.ID, t.id, err)
		}
	}
}

// report logs and publishes an error, unless the task has reported too many of late.
func (t *task) report(err error) {
	if err == nil {
		return
	}
	if t.errorCount.Add(1); !t.reports.Allow() {
		t.unreported.Add(1)
		return
	}
	text := secret.Scrub(err.Error())
	if skipped := t.unreported.Swap(0); skipped > 0 {
		text += fmt.Sprintf("\n(%d errors before this one were not reported)", skipped)
	}
	t.log.Error(text)
	t.engine.publish(t.component.ID, text)
}

// A panicError ends an instance: it is a panic with its stack, or the loss of a child with its stderr.
type panicError struct {
	summary string
	detail  []byte
}

func (p *panicError) Error() string { return strings.TrimSpace(p.summary + "\n\n" + string(p.detail)) }

// ownFrames are the top of a recovered panic's stack, above the function that panicked.
var ownFrames = regexp.MustCompile(`(?s)^.*?\npanic\([^\n]*\n[^\n]*\n`)

// protect turns a panic in user code into a [*panicError].
func protect(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &panicError{fmt.Sprintf("panic: %v", cause), ownFrames.ReplaceAll(debug.Stack(), nil)}
		}
	}()
	return call()
}
