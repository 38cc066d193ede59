package flow

import (
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// flushDelay is the longest that a tuple or an ack waits for its batch to fill.
const flushDelay = time.Millisecond

// Wiring connects an [Outbox] to its worker.
type Wiring struct {
	Task int
	Log  *slog.Logger
	// Report publishes an error of the task.
	Report  func(error)
	IsLocal func(task int) bool
	// NewChooser makes the custom grouping with which bolt subscribes to input.
	NewChooser func(bolt string, input graph.Input, tasks []int) Chooser
	// Tell carries verdicts to their spout. It never blocks, and keeps none of their slices.
	Tell func(*Verdicts)
	// Gate is that of the component's cycle, if it is on one.
	Gate *Gate
	// Observe, unless nil, is shown each tuple before it is routed.
	Observe func(*Tuple)
}

// An Outbox is everything that leaves one task: tuples, and a bolt's verdicts. A spout's also holds its trees.
type Outbox struct {
	Wiring
	layout    *Layout
	component *Component
	debug     bool
	outputs   []*output

	// Blocked runs while a bolt's emit waits for credit.
	Blocked Stopwatch

	// timer flushes even while the component's code blocks.
	timer *time.Timer
	armed atomic.Bool
	wake  chan struct{}
	// alerted says that a spout must poll before it is asked for another tuple.
	alerted atomic.Bool

	mu sync.Mutex
	// life tells the current component's collectors from those of the instances before it.
	life uint32
	// open lists the edges that have started a batch since the last flush.
	open    []*edge
	spare   [][]byte
	backlog backlog
	marking marking
	random  edgeSource
	// progress counts emits and executed tuples.
	progress int64

	emitTaps, inputTaps []*Tap

	// These are for the tuple being emitted.
	values     []byte
	joining    []*Tuple
	edgeBuffer []Ack

	trees  *trees // spouts only
	ledger ledger // bolts only
	credit creditBook
}

// NewOutbox makes a task's outbox. Each task that it feeds must be given to [Outbox.Connect] before the first emit.
func NewOutbox(layout *Layout, wiring Wiring) *Outbox {
	component := layout.ComponentOf(wiring.Task)
	o := &Outbox{
		Wiring: wiring, layout: layout, component: component, debug: config.Debug.Get(component.Config),
		wake: make(chan struct{}, 1),
	}
	o.ledger.init()
	o.random = edgeSource(rand.Uint64())
	o.credit.edges, o.credit.changed.L = map[int]*edge{}, &o.credit.mu
	o.timer = stoppedTimer(o.Flush)
	for i, stream := range component.Streams {
		out := &output{id: stream.ID, stream: stream, index: uint16(i), inspected: o.debug || o.Observe != nil}
		for _, s := range stream.subscriptions {
			r := o.newRoute(stream, s)
			out.routes, out.inspected = append(out.routes, r), out.inspected || r.choose != nil
		}
		out.guarded = out.inspected || stream.Direct || component.Cycle != 0
		out.quick = out.quickRoute()
		o.outputs = append(o.outputs, out)
	}
	o.addMarkEdges()
	if component.Spout {
		o.trees = newTrees(o)
	}
	return o
}

func stoppedTimer(fire func()) *time.Timer {
	timer := time.AfterFunc(time.Hour, fire)
	timer.Stop()
	return timer
}

func (o *Outbox) output(stream string) *output {
	for _, out := range o.outputs {
		if out.id == stream {
			return out
		}
	}
	return &output{id: stream}
}

// NewCollector returns a collector, on the default stream, that works until [Outbox.Retire].
func (o *Outbox) NewCollector() *Collector {
	o.mu.Lock()
	defer o.mu.Unlock()
	return &Collector{outbox: o, output: o.output(graph.DefaultStream), life: o.life}
}

// Retire ends the life of the task's component: its collectors go dead, and a spout's trees are forgotten.
// What it has emitted is still sent.
func (o *Outbox) Retire() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.life++
	if o.trees != nil {
		o.trees.forget()
	}
	o.flush()
	o.credit.rouse()
}

// put adds a copy of the tuple being emitted to a batch, or without credit to the backlog.
func (o *Outbox) put(r *route, e *edge, l *lineage) {
	l.copies++
	if o.backlog.empty() {
		if e := o.available(target{r, e}); e != nil {
			e.batch = o.appendCopy(e.batch, l)
			o.added(e)
			return
		}
	}
	o.backlog.targets.push(target{r, e})
	o.backlog.records.items = o.appendCopy(o.backlog.records.items, l)
	o.alert()
	o.arm()
}

// ready reports whether e has a batch with room, starting one if there is credit for it.
func (o *Outbox) ready(e *edge) bool {
	return e.room.Tuples > 0 || !e.starved.Load() && o.startBatch(e)
}

func (o *Outbox) startBatch(e *edge) bool {
	if !o.reserve(e) {
		return false
	}
	if last := len(o.spare) - 1; last >= 0 {
		e.batch, o.spare = o.spare[last], o.spare[:last]
	}
	if !e.listed {
		e.listed, o.open = true, append(o.open, e)
	}
	o.arm()
	return true
}

func (o *Outbox) added(e *edge) {
	if e.tuples++; e.tuples == e.room.Tuples || len(e.batch) >= e.room.Bytes {
		o.finishBatch(e)
	}
}

// maxSpareBytes is the largest buffer that is kept for the next batch.
const maxSpareBytes = 2 << 20

func (o *Outbox) finishBatch(e *edge) {
	if o.trees != nil {
		o.trees.stamp(e.batch)
	}
	o.send(e)
	if cap(e.batch) <= 2*batchBytes || cap(e.batch) <= maxSpareBytes && len(o.spare) == 0 {
		o.spare = append(o.spare, e.batch[:0])
	}
	e.batch, e.tuples, e.room = nil, 0, Amount{}
}

func (o *Outbox) arm() {
	if !o.armed.Load() && o.armed.CompareAndSwap(false, true) {
		o.timer.Reset(flushDelay)
	}
}

// Flush sends all that can be sent now. An executor calls it when it has nothing more to do.
func (o *Outbox) Flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush()
}

func (o *Outbox) flush() {
	o.drainBacklog()
	o.ackReturned()
	// Whoever arms the timer from here on, without mu, is seen by the second round or by the timer.
	if o.armed.Load() {
		o.timer.Stop()
		o.armed.Store(false)
		o.drainBacklog()
		o.ackReturned()
	}
	for _, e := range o.open {
		if e.listed = false; e.tuples > 0 {
			o.finishBatch(e)
		}
		e.room = Amount{} // a bad emit may have started a batch, and left it empty
	}
	o.open = o.open[:0]
	if cap(o.values) > maxSpareBytes {
		o.values = nil
	}
	if o.trees != nil {
		o.trees.fold()
	} else {
		o.sendVerdicts()
	}
}

// Wake signals that a spout has outcomes to hear, or may be able to emit again.
func (o *Outbox) Wake() <-chan struct{} { return o.wake }

// Alerted reports whether a spout must [Outbox.Poll] before its next call. Unlike polling, it takes no lock.
func (o *Outbox) Alerted() bool { return o.alerted.Load() }

func (o *Outbox) alert() {
	if !o.alerted.Load() {
		o.alerted.Store(true)
	}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// trace logs what happens to a tuple, if topology.debug is set.
func (o *Outbox) trace(event string, t *Tuple) {
	if o.debug {
		source, task := t.Source()
		o.Log.Info(event, "source", source, "source_task", task, "stream", t.Stream().ID, "values", t.Values().All())
	}
}
