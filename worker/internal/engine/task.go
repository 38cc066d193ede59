package engine

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker/internal/loginfo"
)

// A task runs instances of one component, one after another, until the engine stops. It keeps all that must outlive an
// instance that crashes.
type task struct {
	engine    *Engine
	id        int
	component *flow.Component
	log       *slog.Logger
	debug     bool
	isShell   bool
	// watchChildUntil is the [flow.Layout.Now] until which a child gets a heartbeat after each tuple, because one was lost.
	watchChildUntil atomic.Int64
	hasState        bool
	// loads says that the component is a LoadingSpout in a checkpointed topology.
	loads bool
	// handle is what the component sees as its [topology.Task].
	handle *program.Task
	flow   *flow.Task
	feed   feed
	hooks  taskHooks

	// interrupted asks the adapter to return to the loop after its current call. Only the feed clears it.
	interrupted   atomic.Bool
	statusChanged chan struct{}
	activity
	runShare
	courierShare
	pacing pacing

	// collector is that of the latest instance, and started says that this one has opened and not ended.
	collector  atomic.Pointer[flow.Collector]
	started    atomic.Bool
	startError atomic.Pointer[string]
	restarts   atomic.Int64
	// restartDelays grow while instances end without having done any work.
	restartDelays backoff.ExponentialBackOff

	errorThrottle, crashThrottle *throttle
	errorCount                   atomic.Int64
	// retried is the tuple that keeps failing in place, and blamed the last that cost a rollback. Either may be nil.
	retried, blamed atomic.Pointer[blocker]

	// done is closed while the task is not running. closeError may be read then.
	done       chan struct{}
	closeError error
}

// A runShare is what a task has if it ends with each run.
type runShare struct {
	// run and state change only while the task is not running.
	run   *engineRun
	state *keyed.Task
	// These belong to the task's goroutine. editsBefore and sharedReadsBefore are the state's counts before the latest call
	// of Execute, and hasChanged says that the run has heard of a change since the task's last barrier.
	editsBefore, sharedReadsBefore uint64
	hasChanged                     bool
	// buffering is the current instance if that is a CheckpointBolt.
	buffering topology.CheckpointBolt
	// keepsNoTuples says that neither the bolt nor a hook can hold on to one, so batches may be recycled.
	keepsNoTuples bool
	// chain is the instance's bolt if that runs a typed stream, or nil.
	chain program.Chain
	// copyingBarriers is for how many more barriers the state gives the bolt copies of what it reads. It outlives runs.
	copyingBarriers int
	// carefulBarriersLeft is for how many more barriers a clock timer waits for a checkpoint. It outlives runs.
	carefulBarriersLeft atomic.Int64

	// passed is the last barrier that the task has passed in this run, and waiting says what keeps it from the next.
	passed  atomic.Int64
	waiting atomic.Pointer[string]
	// awaitsRetry keeps a drain waiting for failed tuples, until one of them has failed too often to be worth it.
	awaitsRetry atomic.Bool
	// lastHold is how long that last barrier waited for tuples which the bolt held.
	lastHold atomic.Int64
}

func newTask(e *Engine, id int) *task {
	component := e.layout.ComponentOf(id)
	t := &task{
		engine: e, id: id, component: component, log: e.setup.Log.With("component", component.ID, "task", id),
		debug: config.Debug.Get(component.Config), isShell: component.Declared.Code.Language == graph.Shell,
		hasState: component.Declared.HasState(), statusChanged: make(chan struct{}, 1), done: make(chan struct{}),
		activity:      activity{layout: e.layout, callStarts: make([]atomic.Int64, component.Concurrency)},
		restartDelays: backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: 2, MaxInterval: 5 * time.Second},
		errorThrottle: newThrottle(component.Config), crashThrottle: newThrottle(component.Config),
	}
	t.loads = e.layout.Checkpointed && loads(component)
	t.hooks = newTaskHooks(e.setup.Plan, component.ID)
	close(t.done)
	t.flow = e.exchange.AddTask(t.wiring())
	t.handle = program.NewTask(program.Surroundings{
		ID: id, Layout: e.layout, Log: t.log, Report: t.report, Shared: &e.shared, Claim: e.setup.Claim, AcksFrom: t.acksFrom,
		Node: e.setup.Node, LocalCalls: e.setup.Plan.LocalCalls, RunContext: t.runContext, WillResume: e.willResume.Load,
		LeadingWatermark: t.leadingWatermark, StoredWatermark: t.storedWatermark,
		Blobs: e.setup.Plan.Blobs,
		State: t.currentState, LoseRun: t.loseRun, Run: t.runFacts, WantCheckpoint: t.wantCheckpoint, Rouse: t.flow.Rouse, IsLocal: e.setup.GiveUp != nil,
	})
	if component.Spout {
		t.feed = newSpoutFeed(t)
	} else {
		t.feed = newBoltFeed(t)
	}
	return t
}

func (t *task) wiring() flow.Wiring {
	_, isBasic := t.factory().(func() topology.BasicBolt)
	w := flow.Wiring{
		ID: t.id, Log: t.log, Basic: isBasic, Report: t.report, NewChooser: t.newChooser, Observe: t.engine.setup.Plan.Probe.Emitted,
		Refused: func(refusal flow.Refusal) { t.engine.recovery.emitRefused(t, refusal) },
		Notify:  t.notify, Overdue: t.overdue, CallFailed: t.failCall,
	}
	if t.hasState {
		w.BeforeWaiting = t.finishFrozen
	}
	t.wireHooks(&w)
	return w
}

func (t *task) currentState() any {
	if t.state == nil {
		return nil
	}
	return t.state
}

func (t *task) name() string { return fmt.Sprintf("%s (task %d)", t.component.ID, t.id) }

// isStopping reports whether the task has been told to stop, with the engine or with its run.
func (t *task) isStopping() bool {
	return t.engine.stopping.Load() || t.run != nil && t.run.ctx.Err() != nil
}

// factory returns what makes the instances of a component that is not a child process.
func (t *task) factory() any {
	if t.component.Declared.Code.Language == graph.LogInfo {
		return func() topology.BasicBolt { return loginfo.Bolt{} }
	}
	return t.engine.setup.Plan.Factories[t.component.ID]
}

func (t *task) public() *topology.Task { return (*topology.Task)(t.handle) }

func (t *task) newChooser(bolt string, input graph.Input, tasks []int) flow.Chooser {
	return t.engine.setup.Plan.Choosers[program.Subscription{Bolt: bolt, Source: input.Source, Stream: input.Stream}](tasks)
}

func (t *task) acksFrom(id string) int64 {
	bolt := t.layout.Component(id)
	if bolt == nil || !t.component.Spout {
		return 0
	}
	return t.flow.Tracker.AcksFrom(bolt)
}

func (t *task) interrupt() { t.interrupted.Store(true) }

// mayGoOn answers an interruption, and reports whether the instance is to take another step. Whoever ends ctx does so
// before interrupting, so no end is missed.
func (t *task) mayGoOn(ctx context.Context) bool {
	if t.interrupted.Load() {
		t.interrupted.Store(false)
	}
	return ctx.Err() == nil
}

// taskLabel marks a task's goroutines, and those that they start, in profiles.
const taskLabel = "task"

// start runs the task until ctx ends.
func (t *task) start(ctx context.Context) {
	t.done = make(chan struct{})
	go pprof.Do(ctx, pprof.Labels("component", t.component.ID, taskLabel, strconv.Itoa(t.id)), t.runFirst)
}

// runFirst is the task's first goroutine. Each later instance gets a new one, because user code may end its goroutine with
// [runtime.Goexit], which nothing can stop. The last of them closes done, for which the engine waits.
func (t *task) runFirst(ctx context.Context) {
	if !t.awaitStart(ctx) {
		close(t.done)
		return
	}
	t.runInstance(program.WithTask(ctx, t.handle))
}

// awaitStart holds a spout until acks can reach it. A bolt also opens when a tuple arrives, which proves that the
// topology has been activated.
func (t *task) awaitStart(ctx context.Context) bool {
	var input <-chan struct{}
	switch {
	case !t.component.Spout:
		input = t.flow.Wake()
	case t.endsWithRun():
		input = t.statusChanged // a barrier is the same proof
	case !t.layout.Checkpointed && !endsBefore(ctx, t.engine.setup.Remote.Reached()):
		return false
	}
	select {
	case <-t.engine.mayOpen:
	case <-input:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (t *task) runInstance(ctx context.Context) {
	defer func() { go t.restart(ctx) }()
	newInstance(t).live(ctx)
}

// restart runs the next instance, unless the engine is stopping. It does so at once after the first, and after one that
// did some work.
func (t *task) restart(ctx context.Context) {
	var delay time.Duration
	if t.takeSign(hasWorked) || t.restarts.Load() == 0 {
		t.restartDelays.Reset()
	} else {
		delay = t.restartDelays.NextBackOff()
	}
	if wait.For(ctx, delay) != nil {
		close(t.done)
		return
	}
	t.restarts.Add(1)
	t.runInstance(ctx)
}

// giveUpIfPermanent ends local mode at an error that the component has marked as one that no retry can mend.
func (t *task) giveUpIfPermanent(err error) {
	if giveUp := t.engine.setup.GiveUp; giveUp != nil && program.IsPermanent(err) {
		giveUp(fmt.Errorf("%s: %s", t.component.ID, secret.Scrub(err.Error())))
	}
}

func (t *task) stats(isActive bool) stats.Task {
	figures := t.flow.Stats()
	figures.Started = t.started.Load()
	figures.Restarts = t.restarts.Load()
	figures.Errors = t.errorCount.Load()
	figures.Metrics = t.handle.Metrics()
	figures.Warnings = t.handle.Warnings()
	if problem := t.startError.Load(); problem != nil {
		figures.StartError = *problem
	}
	t.addLoad(&figures)
	t.addInsight(&figures)
	figures.Idle = figures.Idle && !isActive && !t.owesNews.Load() && !figures.InLongCall()
	figures.Idle = figures.Idle && !t.hasRows.Load() && !t.awaitsRetry.Load()
	figures.Progress += t.deliveries.Load()
	return figures
}
