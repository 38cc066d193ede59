package flow

import (
	"unsafe"

	"github.com/galestream/gale/internal/budget"
)

// smallBacklogBytes is what a task may queue, in its backlog or inside its cycle, however full the worker's memory is.
// It is also what a spout's child process may emit without credit before it is left to wait on its pipe.
const smallBacklogBytes = 1 << 20

// A backlog holds, in order, the tuples that were emitted without credit, and the events announced behind them. A bolt's
// emit waits until it is empty, and a spout is not asked for more, so it rarely holds more than one call's worth.
type backlog struct {
	// targets has an item for each record in records.
	targets fifo[target]
	records fifo[byte]
	events  fifo[waitingEvent]
	// left counts the tuples that have ever left.
	left    int64
	account *budget.Account
}

// A target is where one copy of a tuple goes. A shuffle leaves the lane open until some task has credit.
type target struct {
	route *route
	lane  *lane
}

// A waitingEvent is sent once backlog.left has reached after.
type waitingEvent struct {
	Event
	after int64
}

func (b *backlog) empty() bool { return b.targets.len() == 0 }

func (b *backlog) clear() {
	b.account.Add(-b.account.Used())
	b.targets, b.records, b.events = fifo[target]{}, fifo[byte]{}, fifo[waitingEvent]{}
}

// isFull reports whether emits that would add to an account must be refused.
func isFull(a *budget.Account) bool { return a.Used() > smallBacklogBytes && a.Full() }

// backlogCost is the memory that a record of that size takes while it waits.
func backlogCost(size int) int64 { return int64(size) + int64(unsafe.Sizeof(target{})) }

func (o *Output) addToBacklog(encoded record, to target) {
	b := &o.backlog
	b.targets.push(to)
	b.records.items = append(b.records.items, encoded...)
	b.account.Add(backlogCost(len(encoded)))
	o.task.alert()
	o.task.scheduleFlush()
}

// addEvent puts e behind the tuples that are waiting, of which there is at least one.
func (b *backlog) addEvent(e Event) {
	waiting := waitingEvent{e, b.left + int64(b.targets.len())}
	if last := b.events.last(); last != nil && last.after == waiting.after && last.Kind == e.Kind && e.Kind.Merges() {
		*last = waiting
	} else {
		b.events.push(waiting)
	}
}

// drainBacklog moves tuples from the backlog into batches, and sends the events between them, until it meets a tuple
// without credit.
func (o *Output) drainBacklog() {
	b := &o.backlog
	var freed int64
	for !b.empty() {
		l := o.openLane(b.targets.peek()[0])
		if l == nil {
			break
		}
		r := record(b.records.peek())
		size := r.size()
		l.batch = append(l.batch, r[:size]...)
		o.countInBatch(l)
		b.targets.drop(1)
		b.records.drop(size)
		b.left++
		freed += backlogCost(size)
		for b.events.len() > 0 && b.events.peek()[0].after == b.left {
			o.broadcast(b.events.pop().Event)
		}
	}
	if freed == 0 {
		return
	}
	b.account.Add(-freed)
	if b.empty() && o.task.component.Spout {
		o.task.signal() // it may be asked for tuples again
	}
}
