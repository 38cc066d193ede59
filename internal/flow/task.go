package flow

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

// flushDelay is the longest that a tuple or an ack waits for its batch to fill.
const flushDelay = time.Millisecond

// Wiring connects a [Task] to the engine. Its functions are called under no lock, apart from Notify.
type Wiring struct {
	ID  int
	Log *slog.Logger
	// Basic says that the engine acks the bolt's tuples for it, when Execute returns.
	Basic bool
	// Report publishes an error of the task.
	Report func(error)
	// Refused hears of each emit that sent nothing, and decides what becomes of its trees.
	Refused func(Refusal)
	// NewChooser makes the custom grouping with which bolt subscribes to input.
	NewChooser func(bolt string, input graph.Input, tasks []int) Chooser
	// Observe, unless nil, is shown each tuple before it is routed.
	Observe func(*Tuple)
	// CallFailed is told of each failure in a component that serves calls, where no tree would take it to the spout. It is
	// called under the task's lock, and must not wait.
	CallFailed func(t *Tuple, message string)
	// Settled, unless nil, is told of each tuple that the bolt has acked or failed through its collector.
	Settled func(*Tuple, Verdict)

	// The rest is for a checkpointed topology. Notify is called under the task's lock, and must only take note.
	Notify func(Notice)
	// Overdue is told of a tuple that has been undone for longer than the message timeout.
	Overdue func(*Tuple)
	// BeforeWaiting, unless nil, is called by an emit that is about to wait for credit.
	BeforeWaiting func()
}

// A Task is the data plane of one task. It outlives the instances of the task's component. All that it does itself is
// to keep the lock and the flush timer that its parts share.
type Task struct {
	mu     sync.Mutex
	Output Output
	// Input is nil for a spout.
	Input *Input
	// Tracker is nil for a bolt in a topology that tracks nothing.
	Tracker *Tracker
	// Stalled runs while the task waits for its store.
	Stalled Stopwatch

	wiring    Wiring
	exchange  *Exchange
	layout    *Layout
	component *Component
	debug     bool
	state     any
	// run counts the runs that have begun, under mu.
	run int

	// flushTimer runs while flushScheduled is set.
	flushTimer     *time.Timer
	flushScheduled atomic.Bool
	// wake holds a signal while the task's goroutine has something new to look at.
	wake chan struct{}
	// alerted says that a spout must poll before it is asked for another tuple.
	alerted atomic.Bool
}

func newTask(x *Exchange, wiring Wiring) *Task {
	component := x.Layout.ComponentOf(wiring.ID)
	t := &Task{
		wiring: wiring, exchange: x, layout: x.Layout, component: component, debug: config.Debug.Get(component.Config),
		wake: make(chan struct{}, 1),
	}
	t.flushTimer = stoppedTimer(t.flushOnTime)
	t.Output.init(t)
	if !component.Spout {
		t.Input = newInput(t)
	}
	if component.Spout || x.Layout.tracking || x.Layout.Checkpointed {
		t.Tracker = newTracker(t)
	}
	return t
}

func stoppedTimer(fire func()) *time.Timer {
	timer := time.AfterFunc(time.Hour, fire)
	timer.Stop()
	return timer
}

// An instance is what the collectors of one life of the component share.
type instance struct {
	// ended is under Task.mu.
	ended    bool
	choosers map[*route]Chooser
}

// NewCollector returns a new instance's collector, on the default stream. It works until [Collector.Retire].
func (t *Task) NewCollector() *Collector {
	choosers := map[*route]Chooser{}
	for _, stream := range t.Output.streams {
		for _, r := range stream.routes {
			if r.rule == toChosen {
				choosers[r] = t.lazyChooser(r)
			}
		}
	}
	return &Collector{task: t, stream: t.Output.stream(graph.DefaultStream), instance: &instance{choosers: choosers}}
}

// lazyChooser leaves the user's code until the first emit, so that a task which never emits never pays for it.
func (t *Task) lazyChooser(r *route) Chooser {
	chooser := sync.OnceValue(func() Chooser {
		return t.wiring.NewChooser(r.bolt.ID, r.input, slices.Clone(r.candidates))
	})
	return func(tuple *Tuple) []int { return chooser()(tuple) }
}

// Retire ends c's instance: its collectors do nothing from now on, its emits stop waiting for credit, and a
// spout's trees are forgotten. What it has emitted is still sent.
func (c *Collector) Retire() {
	t := c.task
	t.mu.Lock()
	defer t.mu.Unlock()
	c.instance.ended = true
	if t.component.Spout {
		t.Tracker.forgetTrees()
	}
	t.flush()
	t.Output.credit.wakeWaiters()
}

// scheduleFlush sees to it that the task is flushed within flushDelay. It needs no lock.
func (t *Task) scheduleFlush() {
	if !t.flushScheduled.Load() && t.flushScheduled.CompareAndSwap(false, true) {
		t.flushTimer.Reset(flushDelay)
	}
}

// flushOnTime clears the flag first, so that whatever comes too late for this flush schedules another.
func (t *Task) flushOnTime() {
	t.flushScheduled.Store(false)
	t.Flush()
}

// Flush sends all that can be sent now. The engine calls it when the task has nothing more to do. It leaves the timer
// running: starting that for each small batch would cost more than the batch.
func (t *Task) Flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush()
}

func (t *Task) flush() {
	t.Output.drainBacklog()
	if t.Input != nil {
		t.Input.ackReturned()
	}
	t.Output.sendOpenBatches()
	if t.Input != nil {
		t.Input.timeWaitingAcks()
	}
	if t.Tracker != nil {
		t.Tracker.flush()
	}
}

// Wake signals that a bolt may have an event to take, or that a spout has outcomes to hear or may emit again.
func (t *Task) Wake() <-chan struct{} { return t.wake }

// Rouse makes [Task.Wake] signal, for a reason that the data plane knows nothing of.
func (t *Task) Rouse() { t.signal() }

func (t *Task) signal() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// Stats flushes the task and returns its figures. Idle says that nothing it has emitted is unsent, unexecuted or pending.
func (t *Task) Stats() stats.Task {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush()
	var figures stats.Task
	t.Output.addStats(&figures)
	if t.component.Spout {
		t.Tracker.addStats(&figures)
	} else {
		t.Input.addStats(&figures)
	}
	return figures
}

// Trace logs what happens to a tuple, if topology.debug is set.
func (t *Task) Trace(what string, tuple *Tuple) {
	if t.debug {
		source, task := tuple.Source()
		t.wiring.Log.Info(what, "source", source, "source_task", task, "stream", tuple.Stream().ID, "values", tuple.Values().All())
	}
}
