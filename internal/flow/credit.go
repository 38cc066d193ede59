package flow

import (
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/internal/budget"
)

// An Amount measures tuples both ways in which they are limited.
type Amount struct{ Tuples, Bytes int }

func (a Amount) plus(b Amount) Amount  { return Amount{a.Tuples + b.Tuples, a.Bytes + b.Bytes} }
func (a Amount) minus(b Amount) Amount { return Amount{a.Tuples - b.Tuples, a.Bytes - b.Bytes} }
func (a Amount) exceeds(b Amount) bool { return a.Tuples > b.Tuples || a.Bytes > b.Bytes }

func (a Amount) atMost(b Amount) Amount {
	return Amount{min(a.Tuples, b.Tuples), min(a.Bytes, b.Bytes)}
}

// Credit tells a task that another has executed some of the tuples that it sent.
type Credit struct {
	// Sender sent the tuples, and gets the credit. Receiver executed them.
	Sender, Receiver int
	Executed         Amount
	// Limit is how much Sender may now have unexecuted at Receiver. It may always have one tuple.
	Limit Amount
	// Crowd is how many unexecuted tuples make Receiver [Crowded], inside a cycle. Sender watches that too, since much
	// could enter the cycle while Receiver's news is on its way.
	Crowd int
	// RunLength is how many tuples in a row a wide shuffle may deal to Receiver: see [Output.deal].
	RunLength int
}

// A creditBook is the part of an output that receivers change. It has its own lock, so that they never wait for an emit.
type creditBook struct {
	// gate and inCycle are nil unless the task is on a cycle. inCycle counts what is unexecuted on its cyclic lanes.
	gate    *Gate
	inCycle *budget.Account

	mu sync.Mutex
	// lanes is by receiver. It is written under both mu and Task.mu, and so can be read under either.
	lanes map[int]*lane
	// unexecuted is the number of tuples that have been sent on any lane, and whose credit has not come back.
	unexecuted int
	// changed is broadcast when a waiting emit should look again, and changes counts those broadcasts.
	changed  sync.Cond
	changes  atomic.Uint64
	stopping bool
	// isSuspended says that there is no credit, since no run is under way. Like lanes, it can be read under either lock.
	isSuspended bool
}

func (b *creditBook) init(t *Task) {
	b.lanes = map[int]*lane{}
	b.changed.L = &b.mu
	b.isSuspended = t.layout.Checkpointed
	b.gate = t.exchange.gateOf(t.component)
	if b.gate != nil {
		b.inCycle = t.exchange.Budget.Open(budget.Eighth)
	}
}

// laneTo returns the lane to a task, which it opens on first use. The caller holds Task.mu.
func (o *Output) laneTo(task int) *lane {
	if l := o.credit.lanes[task]; l != nil {
		return l
	}
	l := &lane{output: o, to: task, isCyclic: o.task.component.SharesCycle(o.layout.ComponentOf(task))}
	l.latest.Limit = o.firstLimit(l)
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	o.credit.lanes[task] = l
	o.task.exchange.attach(l)
	return l
}

// firstLimit is a sender's credit until the receiver says otherwise: one tuple, or its share of the concurrent calls.
// Entering a cycle starts with one, since a call is only the start of a tuple's trip.
func (o *Output) firstLimit(l *lane) Amount {
	bolt := o.layout.ComponentOf(l.to)
	if bolt.Cycle != 0 && !l.isCyclic {
		return Amount{1, batchBytes}
	}
	return Amount{max(1, bolt.Concurrency/o.task.component.Tasks.Len()), batchBytes}
}

// reserve sets the room of l's next batch, if there is credit for all of it. A batch is at most a quarter of the
// limit, so that the receiver has work while credit is on its way back.
func (o *Output) reserve(l *lane) bool {
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	isIdle := l.unexecuted.Tuples == 0
	if isIdle && o.layout.Now()-l.granted > o.layout.Horizon {
		l.latest.Limit = o.firstLimit(l) // the receiver has given this sender's share to others
	}
	limit := l.latest.Limit
	room := Amount{min(max(limit.Tuples/4, 1), batchTuples), min(limit.Bytes/4, batchBytes)}
	isOverLimit := !l.isCyclic && !isIdle && l.unexecuted.plus(room).exceeds(limit)
	if isOverLimit || o.credit.isSuspended {
		l.starved.Store(true)
		return false
	}
	l.room, l.runLength = room, l.latest.RunLength
	return true
}

// spend sends l's batch, and counts it against the lane's credit.
func (o *Output) spend(l *lane) {
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	o.credit.addUnexecuted(l, Amount{l.tuples, len(l.batch)})
	l.sink.Send(Event{Kind: KindData, From: o.task.wiring.ID, To: l.to, Tuples: l.tuples, Data: l.batch, Origin: o})
}

// sendFree sends an event that needs no credit.
func (o *Output) sendFree(l *lane, e Event) {
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	if e.Kind == KindWatermark {
		l.watermark = e.Watermark
	}
	e.From, e.To = o.task.wiring.ID, l.to
	l.sink.Send(e)
}

// Grant takes credit back from a receiver.
func (o *Output) Grant(c Credit) {
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	l := o.credit.lanes[c.Receiver]
	if l == nil {
		return
	}
	l.latest, l.granted = c, o.layout.Now()
	o.credit.addUnexecuted(l, Amount{}.minus(c.Executed))
	o.endStarvation(l)
}

// reconnect moves l to a new sink, with fresh credit. It reports whether the former one had tuples that were not executed.
func (o *Output) reconnect(l *lane, sink Sink) (lost bool) {
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	lost = l.unexecuted.Tuples > 0
	l.sink = sink
	l.latest.Limit = o.firstLimit(l)
	if l.watermark != (Watermark{}) {
		sink.Send(Event{Kind: KindWatermark, From: o.task.wiring.ID, To: l.to, Watermark: l.watermark})
	}
	o.credit.addUnexecuted(l, Amount{}.minus(l.unexecuted))
	o.endStarvation(l)
	return lost
}

// addUnexecuted changes what is unexecuted on l. Inside a cycle, it tells the gate what pressure that makes.
func (b *creditBook) addUnexecuted(l *lane, change Amount) {
	l.unexecuted = l.unexecuted.plus(change)
	b.unexecuted += change.Tuples
	if !l.isCyclic {
		return
	}
	b.inCycle.Add(int64(change.Bytes))
	b.gate.note(Full, &l.isFull, l.unexecuted.exceeds(l.latest.Limit))
	b.gate.note(Crowded, &l.isCrowded, l.unexecuted.Tuples > l.latest.Crowd)
}

// endStarvation lets whoever found no credit on l try again.
func (o *Output) endStarvation(l *lane) {
	if !l.starved.Swap(false) {
		return
	}
	o.credit.changes.Add(1)
	o.credit.changed.Broadcast()
	if o.task.component.Spout {
		o.task.signal()
	}
	o.task.scheduleFlush() // the component's code may be blocked, with tuples in the backlog
}

// StopWaiting makes every emit return without waiting for credit, now and until the next run.
func (o *Output) StopWaiting() {
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	o.credit.stopping = true
	o.credit.changed.Broadcast()
}

func (b *creditBook) isStopping() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stopping
}

func (b *creditBook) wakeWaiters() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changes.Add(1)
	b.changed.Broadcast()
}

// awaitChange returns once changes differs from seen, or the worker is stopping.
func (b *creditBook) awaitChange(seen uint64) (stopping bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.changes.Load() == seen && !b.stopping {
		b.changed.Wait()
	}
	return b.stopping
}

func (b *creditBook) unexecutedTuples() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.unexecuted
}
