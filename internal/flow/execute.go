package flow

import (
	"slices"
	"time"
)

// Open turns a batch from [Input.Next] into tuples. Each of them must later be given, once, to [Input.Executed] or to a
// call of [Input.Shed] that returns true.
func (in *Input) Open(batch Event, now time.Duration) []Tuple {
	t := in.task
	d := newDelivery(t.layout.ComponentOf(batch.From), batch.From, batch.Tuples, batch.Data)
	d.owner, d.origin, d.arrived, d.opened = t, batch.Origin, batch.arrived, now

	t.mu.Lock()
	defer t.mu.Unlock()
	d.counts = in.countsOf(d.source)
	in.sample(d)
	switch {
	case t.wiring.Basic && t.component.Concurrency == 1:
		in.inOrder.begin(d.Tuples)
	case !t.wiring.Basic && d.pending > 0: // only such a bolt can hold a tuple past its call
		t.Tracker.remember(d, now)
	}
	return d.Tuples
}

// Executed counts neighbouring tuples of one batch, whose calls of Execute took busy in sum, and returns their credit.
func (in *Input) Executed(tuples []Tuple, busy, now time.Duration) {
	in.countExecuted(tuples, busy, now)
	in.observe(tuples, busy, now)
	in.returnCredit(tuples)
}

// observe tells the allowance how fast the task is.
func (in *Input) observe(tuples []Tuple, busy, now time.Duration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	d := tuples[0].delivery
	l := in.lineOf(d.source)
	if in.gate != nil && l == &in.outside {
		// What a tuple costs a cycle is its whole trip, not its first call. That shows in how long it stood at the head
		// of the line, while the gate was shut or the task was busy with tuples on later laps.
		atHead := now - max(d.arrived, in.entered)
		busy = max(busy, atHead*time.Duration(l.allowance.concurrency))
		in.entered = now
	}
	l.allowance.observe(len(tuples), busy, now)
}

// returnCredit tells the sender that tuples have left the queue, and what its limit now is.
func (in *Input) returnCredit(tuples []Tuple) {
	first, last := &tuples[0], &tuples[len(tuples)-1]
	size := int(last.offset) + last.Size() - int(first.offset)
	first.delivery.origin.Grant(in.creditFor(first.delivery, Amount{len(tuples), size}))
}

func (in *Input) creditFor(d *Delivery, executed Amount) Credit {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.queued = in.queued.minus(executed)
	a := &in.lineOf(d.source).allowance
	_, isLocal := d.origin.(*Output)
	if !isLocal {
		a.adaptStretch(executed, in.queued)
	}
	return Credit{From: d.from, To: in.task.wiring.ID, Executed: executed, Limit: a.share(isLocal), RunLength: a.runLength()}
}

// Shed fails the rest of a batch unexecuted, and returns true, if the batch arrived longer ago than its trees could wait.
// A task that slows down is left with a queue sized for its former speed, behind which every replay would time out too.
//
// It spares what may still count: a batch with an untracked tuple, one for which the bolt has asked for more time, and a
// lone tuple, which is no such queue and whose timeout another bolt may have reset.
func (in *Input) Shed(rest []Tuple, now time.Duration) bool {
	d, timeout := rest[0].delivery, in.task.layout.timeout
	if timeout == 0 || now-d.arrived <= timeout || len(d.Tuples) == 1 || !in.failStale(rest) {
		return false
	}
	in.returnCredit(rest)
	return true
}

func (in *Input) failStale(rest []Tuple) (failed bool) {
	in.task.mu.Lock()
	defer in.task.mu.Unlock()
	if rest[0].delivery.wasExtended || slices.ContainsFunc(rest, func(t Tuple) bool { return !t.Tracked() }) {
		return false
	}
	for i := range rest {
		in.fail(&rest[i], "it queued for longer than the message timeout")
	}
	in.inOrder.end()
	return true
}
