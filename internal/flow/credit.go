package flow

import (
	"sync"
	"sync/atomic"
	"time"
)

// An Amount measures tuples both ways in which they are limited.
type Amount struct{ Tuples, Bytes int }

func (a Amount) plus(b Amount) Amount  { return Amount{a.Tuples + b.Tuples, a.Bytes + b.Bytes} }
func (a Amount) minus(b Amount) Amount { return Amount{a.Tuples - b.Tuples, a.Bytes - b.Bytes} }
func (a Amount) exceeds(b Amount) bool { return a.Tuples > b.Tuples || a.Bytes > b.Bytes }

func (a Amount) atMost(b Amount) Amount {
	return Amount{min(a.Tuples, b.Tuples), min(a.Bytes, b.Bytes)}
}

// Credit tells task From that task To has executed some of its tuples.
type Credit struct {
	From, To int
	Executed Amount
	// Limit is how much From may now have unexecuted at To. It may always have one tuple.
	Limit Amount
	// Run is how many tuples To executes in a moment: see [Outbox.deal].
	Run int
}

// An edge leads from an outbox to one task.
type edge struct {
	to int
	// cyclic edges lie inside a cycle, where waiting for credit could deadlock. They only count it.
	cyclic bool
	// marked edges carry watermarks.
	marked bool
	// starved spares a sender from asking again before anything has changed.
	starved atomic.Bool

	// The batch being filled, under Outbox.mu. It is nil, and has no room, unless credit has been reserved for it.
	batch  []byte
	tuples int
	room   Amount
	run    int
	listed bool

	// Under creditBook.mu.
	sink          Sink
	flying, limit Amount
	congested     bool
	granted       time.Duration
	grantedRun    int
}

// A creditBook is the part of an outbox that receivers change. It has its own lock, so that they never wait for an emit.
type creditBook struct {
	mu      sync.Mutex
	edges   map[int]*edge
	changed sync.Cond
	// changes counts the broadcasts on changed.
	changes  atomic.Uint64
	stopping bool
	// flying is the number of tuples sent and not yet executed, over all edges.
	flying int
	// cyclicBytes is what flies on the cyclic edges.
	cyclicBytes atomic.Int64
	// mark is the last one sent.
	mark Mark
}

func (o *Outbox) edgeTo(task int) *edge {
	if o.credit.edges[task] == nil {
		o.credit.edges[task] = &edge{to: task, cyclic: o.component.SharesCycle(o.layout.ComponentOf(task))}
	}
	return o.credit.edges[task]
}

// firstLimit is a sender's credit until the task says otherwise: one tuple, or its share of the task's concurrent calls.
func (o *Outbox) firstLimit(e *edge) Amount {
	return Amount{max(1, o.layout.ComponentOf(e.to).Concurrency/o.component.Tasks.Len()), batchBytes}
}

// reserve sets the room of e's next batch, if there is credit for all of it. A batch is at most a quarter of the
// limit, so that the task has work while credit is on its way back.
func (o *Outbox) reserve(e *edge) bool {
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	if e.flying.Tuples == 0 && o.layout.Now()-e.granted > o.layout.horizon {
		e.limit = o.firstLimit(e) // the task has given this sender's share to others
	}
	room := Amount{min(max(e.limit.Tuples/4, 1), batchTuples), min(e.limit.Bytes/4, batchBytes)}
	if !e.cyclic && e.flying.Tuples > 0 && e.flying.plus(room).exceeds(e.limit) {
		e.starved.Store(true)
		return false
	}
	e.room, e.run = room, e.grantedRun
	return true
}

func (o *Outbox) send(e *edge) {
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	o.setFlying(e, e.flying.plus(Amount{e.tuples, len(e.batch)}))
	e.sink.Send(Batch{From: o.Task, To: e.to, Tuples: e.tuples, Data: e.batch, Origin: o})
}

func (o *Outbox) setFlying(e *edge, flying Amount) {
	change := flying.minus(e.flying)
	e.flying = flying
	o.credit.flying += change.Tuples
	if e.cyclic {
		o.watchCycle(e, change)
	}
}

// Grant takes credit back.
func (o *Outbox) Grant(c Credit) {
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	if e := o.credit.edges[c.To]; e != nil {
		e.limit, e.grantedRun, e.granted = c.Limit, c.Run, o.layout.Now()
		o.setFlying(e, e.flying.minus(c.Executed))
		o.unstarve(e)
	}
}

// Connect sends what is for task to sink from now on, with fresh credit. No credit of the former sink may arrive
// afterwards. It reports whether tuples may have been lost with that sink.
func (o *Outbox) Connect(task int, sink Sink) (lost bool) {
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	e := o.credit.edges[task]
	if e == nil {
		return false
	}
	lost = e.flying.Tuples > 0
	e.sink, e.limit = sink, o.firstLimit(e)
	if e.marked && o.credit.mark != (Mark{}) {
		sink.Send(Batch{From: o.Task, To: task, Mark: o.credit.mark})
	}
	o.setFlying(e, Amount{})
	o.unstarve(e)
	return lost
}

func (o *Outbox) unstarve(e *edge) {
	if !e.starved.Swap(false) {
		return
	}
	o.credit.changes.Add(1)
	o.credit.changed.Broadcast()
	signal(o.wake)
	o.arm() // a spout's code may be blocked, with tuples in its backlog
}

// StopWaiting makes every emit return without waiting for credit, now and later.
func (o *Outbox) StopWaiting() {
	o.credit.mu.Lock()
	o.credit.stopping = true
	o.credit.mu.Unlock()
	o.credit.rouse()
}

func (b *creditBook) rouse() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changes.Add(1)
	b.changed.Broadcast()
}

func (b *creditBook) await(seen uint64) (stopping bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.changes.Load() == seen && !b.stopping {
		b.changed.Wait()
	}
	return b.stopping
}
