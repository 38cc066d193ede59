package flow

import (
	"slices"
	"time"
)

// Open turns a batch from [Input.Next] into tuples. Each of them must later be given, once, to [Input.Executed] or to a
// call of [Input.Shed] that returns true, or to [Input.SetAside].
func (in *Input) Open(batch Event, now time.Duration) []Tuple {
	t := in.task
	d := indexDelivery(t.layout.ComponentOf(batch.From), batch.From, in.newTuples(batch.Tuples), batch.Data)
	d.owner, d.origin, d.arrived = t, batch.Origin, batch.arrived
	return in.open(d, now)
}

func (in *Input) open(d *Delivery, now time.Duration) []Tuple {
	t := in.task
	t.mu.Lock()
	defer t.mu.Unlock()
	d.opened, d.counts = now, in.countsOf(d.source)
	in.sample(d)
	in.forgetEarlierWaits()
	if in.keys != nil {
		in.keys.observe(d, now)
	}
	if t.wiring.Basic && t.component.Concurrency == 1 {
		in.inOrder.begin(d.Tuples)
	}
	if in.custody != nil {
		in.custody.take(d, now)
	} else if !t.wiring.Basic && d.pending > 0 { // only such a bolt can hold a tuple past its call
		t.Tracker.remember(d, now)
	}
	return d.Tuples
}

// Executed counts neighbouring tuples of one batch, whose calls of Execute took busy in sum, and returns their credit.
func (in *Input) Executed(tuples []Tuple, busy, now time.Duration) {
	in.countExecuted(tuples, busy, now)
	d := tuples[0].delivery
	if d.origin == nil {
		return // timers and retries come from no queue
	}
	if in.entrance != nil && !d.source.SharesCycle(in.task.component) {
		// The gate counts only what has been sent. Without this, a quick entrance could let any number in while it fills a batch.
		in.task.Flush()
	}
	in.observe(tuples, busy, now)
	in.returnCredit(tuples)
}

// observe tells the allowance how fast the task is.
func (in *Input) observe(tuples []Tuple, busy, now time.Duration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	d := tuples[0].delivery
	l := in.lineOf(d.source)
	switch {
	case in.entrance == nil:
		l.allowance.observe(len(tuples), busy, now)
	case l == &in.inside:
		in.entrance.count(0, len(tuples))
		l.allowance.observe(len(tuples), busy, now)
	default:
		in.entrance.observeEntry(&l.allowance, len(tuples), d.arrived, busy, now)
	}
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
	l := in.lineOf(d.source)
	in.addQueued(l, Amount{}.minus(executed))
	a := &l.allowance
	_, isLocal := d.origin.(*Output)
	if !isLocal {
		a.adaptStretch(executed, in.queued)
	}
	return Credit{
		Sender: d.from, Receiver: in.task.wiring.ID, Executed: executed,
		Limit: a.share(isLocal), Crowd: a.crowdedAbove(), RunLength: a.runLength(),
	}
}

// IsStale reports whether a tuple's batch arrived longer ago than its trees could wait. A task that slows down is left
// with a queue sized for its former speed, behind which every replay would time out too. A lone tuple is no such queue.
func (in *Input) IsStale(t *Tuple, now time.Duration) bool {
	timeout := in.task.layout.timeout
	return timeout > 0 && now-t.delivery.arrived > timeout && len(t.delivery.Tuples) > 1
}

// Shed fails the rest of a stale batch unexecuted, and returns true, unless some of it may still count: if a tuple is
// untracked, if the bolt has asked for more time for one, or if the next is in the tree of the one just executed, whose
// timeout a later bolt may be resetting.
func (in *Input) Shed(rest []Tuple) bool {
	all := rest[0].delivery.Tuples
	if done := len(all) - len(rest); done > 0 && all[done-1].root == rest[0].root {
		return false
	}
	if !in.failStale(rest) {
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
