package flow

import (
	"bytes"
	"sync"
	"time"
)

// An Inbox queues the batches for one bolt task. Credit bounds it, so adding to it never blocks.
type Inbox struct {
	layout    *Layout
	component *Component
	gate      *Gate
	wake      chan struct{}

	mu sync.Mutex
	// inside holds what came from the task's own cycle, and entering all else.
	entering, inside fifo[Batch]
	insideNext       bool
	// lastMark has, by sender, the place in entering of a mark that no batch has followed. Places count from the start.
	lastMark map[int]int
	entered  int
	// queued is what has been pushed and not executed.
	queued Amount
	window window
}

// NewInbox makes the inbox of task, which shares its worker's memory with neighbours bolt tasks, itself included.
// The gate is that of the task's cycle, or nil.
func NewInbox(layout *Layout, task, neighbours int, gate *Gate) *Inbox {
	component := layout.ComponentOf(task)
	in := &Inbox{
		layout: layout, component: component, gate: gate, wake: make(chan struct{}, 1),
		window: newWindow(layout, component, neighbours), lastMark: map[int]int{},
	}
	if gate != nil {
		gate.inboxes = append(gate.inboxes, in)
	}
	return in
}

// Send queues a copy of a batch from this worker.
func (in *Inbox) Send(batch Batch) {
	batch.Data = bytes.Clone(batch.Data)
	in.Push(batch)
}

// Push queues a batch, and keeps its Data.
func (in *Inbox) Push(batch Batch) {
	if batch.IsMark() {
		in.pushMark(batch)
		return
	}
	batch.arrived = in.layout.Now()
	in.mu.Lock()
	delete(in.lastMark, batch.From)
	if in.component.SharesCycle(in.layout.ComponentOf(batch.From)) {
		in.inside.push(batch)
	} else {
		in.entering.push(batch)
	}
	in.queued = in.queued.plus(Amount{batch.Tuples, len(batch.Data)})
	in.window.heard(batch.From)
	in.mu.Unlock()
	signal(in.wake)
}

func (in *Inbox) pushMark(batch Batch) {
	in.mu.Lock()
	if place, exists := in.lastMark[batch.From]; exists && place >= in.entered {
		in.entering.peek()[place-in.entered] = batch
	} else {
		in.lastMark[batch.From] = in.entered + in.entering.len()
		in.entering.push(batch)
	}
	in.mu.Unlock()
	signal(in.wake)
}

// Queued returns the number of tuples that have been pushed and not executed.
func (in *Inbox) Queued() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.queued.Tuples
}

// Wake signals that [Inbox.Pop] may have a batch.
func (in *Inbox) Wake() <-chan struct{} { return in.wake }

// Pop takes the next batch, if there is one.
func (in *Inbox) Pop() (Batch, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	mayEnter := in.entering.len() > 0 && (in.gate == nil || !in.gate.closed.Load())
	switch {
	case in.inside.len() > 0 && (in.insideNext || !mayEnter):
		in.insideNext = false
		return in.inside.pop(), true
	case mayEnter:
		in.insideNext = true
		in.entered++
		return in.entering.pop(), true
	default:
		return Batch{}, false
	}
}

// Done returns the credit for part of a batch, or all of it, whose calls of Execute took busy in sum.
func (in *Inbox) Done(batch Batch, executed Amount, busy, now time.Duration) {
	in.mu.Lock()
	in.window.observe(executed.Tuples, busy, now)
	in.release(batch, executed)
}

// release returns credit, and unlocks the inbox.
func (in *Inbox) release(batch Batch, executed Amount) {
	_, local := batch.Origin.(*Outbox)
	if in.queued = in.queued.minus(executed); !local {
		in.window.adapt(executed, in.queued)
	}
	credit := Credit{From: batch.From, To: batch.To, Executed: executed, Limit: in.window.share(local), Run: in.window.run()}
	in.mu.Unlock()
	batch.Origin.Grant(credit)
}
