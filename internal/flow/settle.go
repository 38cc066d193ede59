package flow

import (
	"sync/atomic"
	"unsafe"

	"github.com/galestream/gale/internal/flow/track"
)

// This file settles a bolt's tuples. Each is acked or failed once, and whatever comes later is ignored.

// Ack ends t's part in its trees.
func (c *Collector) Ack(t *Tuple) {
	if !c.maySettle("ack", t) {
		return
	}
	if c.task.wiring.Settled != nil {
		c.settleObserved(t, Verdict{})
		return
	}
	c.task.mu.Lock()
	defer c.task.mu.Unlock()
	if !c.instance.ended {
		c.task.Input.ack(unsafe.Slice(t.orCopy(), 1))
	}
}

// Fail fails t's trees.
func (c *Collector) Fail(t *Tuple, message string) { c.FailAs(t, message, false) }

// FailAs is [Collector.Fail], and can tell the spout that the failure is permanent: t itself is at fault.
func (c *Collector) FailAs(t *Tuple, message string, permanent bool) {
	if t.IsTick() {
		c.failTick(t, message)
		return
	}
	if !c.maySettle("fail", t) {
		return
	}
	if c.task.wiring.Settled != nil {
		c.settleObserved(t, Verdict{IsFailure: true, IsPermanent: permanent, Message: message})
		return
	}
	c.task.mu.Lock()
	defer c.task.mu.Unlock()
	if !c.instance.ended {
		c.task.Input.failAs(t, message, permanent)
	}
}

// ResetTimeout restarts the timeouts of t's trees.
func (c *Collector) ResetTimeout(t *Tuple) {
	if !c.maySettle("reset timeout", t) {
		return
	}
	c.task.mu.Lock()
	defer c.task.mu.Unlock()
	switch {
	case c.instance.ended:
	case t.delivery.charge != nil:
		t.delivery.charge.movedAt = c.task.Input.custody.clock
	case t.Tracked() && c.task.layout.tracking:
		t.delivery.wasExtended = true
		c.task.Tracker.resetTimeouts(t)
	}
}

// maySettle reports whether t was given to c's task, and is no tick. It reports the error of one that is another task's.
func (c *Collector) maySettle(what string, t *Tuple) bool {
	if t.delivery.owner != c.task {
		if !t.IsTick() {
			c.task.wiring.Report(errForeignTuple)
		}
		return false
	}
	if c.task.debug {
		c.task.Trace(what, t)
	}
	return true
}

// ack acks the unsettled among tuples, which are all of one batch. Neighbours mostly share their stream and often their
// tree, so both are dealt with in runs.
func (in *Input) ack(tuples []Tuple) {
	tracker := in.task.Tracker
	d, stream, count := tuples[0].delivery, tuples[0].stream, 0
	isRemembered := d.isRemembered
	var run track.Ack
	for i := range tuples {
		t := &tuples[i]
		if t.state != unsettled {
			continue
		}
		if t.stream != stream {
			in.countAcks(d, stream, count)
			stream, count = t.stream, 0
		}
		if t.root != run.Root {
			tracker.ackTree(run)
			run = track.Ack{Root: t.root}
		}
		run.Edges ^= t.edges
		if t.isJoined {
			tracker.ackJoined(t)
		}
		count++
		t.state = acked
		if isRemembered && t.Tracked() {
			in.countSettled(d)
		}
	}
	tracker.ackTree(run)
	in.countAcks(d, stream, count)
}

func (in *Input) fail(t *Tuple, message string) { in.failAs(t, message, false) }

func (in *Input) failAs(t *Tuple, message string, permanent bool) {
	t = t.orCopy()
	if t.state != unsettled {
		return
	}
	switch {
	case in.custody != nil:
		in.custody.noteFailure(t, message, permanent)
	case in.task.component.ServesCalls && !in.task.layout.tracking:
		in.task.wiring.CallFailed(t, message)
	case t.Tracked():
		in.task.Tracker.failTrees(t, message, permanent)
	}
	t.delivery.counts[t.stream].failed++
	t.delivery.hasFailure = true
	in.settle(t, failed)
}

func (in *Input) settle(t *Tuple, state tupleState) {
	t.state = state
	if t.delivery.isRemembered && t.Tracked() {
		in.countSettled(t.delivery)
	}
}

// countSettled counts one tracked tuple of a remembered batch.
func (in *Input) countSettled(d *Delivery) {
	d.pending--
	switch {
	case d.pending > 0:
	case d.charge != nil:
		in.custody.dropIfDone(d)
	default:
		delete(in.task.Tracker.unsettled, d.key)
	}
}

// inOrderAcks is how a basic bolt's tuples are acked without taking the lock for each. The engine only says how many of
// the batch Execute has returned from, and the end of the batch or the flush timer acks those.
type inOrderAcks struct {
	// tuples is the batch being executed, or nil. Execute has returned from the first returned of them, and the first
	// acked have been dealt with.
	tuples   []Tuple
	returned atomic.Int64
	acked    int
}

func (a *inOrderAcks) begin(tuples []Tuple) {
	a.tuples, a.acked = tuples, 0
	a.returned.Store(0)
}

func (a *inOrderAcks) end() { a.tuples = nil }

// Returned says that a basic bolt's Execute has returned from the first n tuples of the batch that was opened last.
// Those that it has not failed are acked within a millisecond.
func (in *Input) Returned(n int) {
	in.inOrder.returned.Store(int64(n))
	in.task.scheduleFlush()
}

func (in *Input) ackReturned() {
	a := &in.inOrder
	if returned := int(a.returned.Load()); returned > a.acked && a.tuples != nil {
		in.ack(a.tuples[a.acked:returned])
		a.acked = returned
	}
}

// FailUnsettled fails every tuple that the bolt was given and has neither acked nor failed, since its instance has
// crashed. Those in waiting, the end of the batch that was opened last, are left for the next instance.
func (in *Input) FailUnsettled(message string, waiting []Tuple) {
	t := in.task
	t.mu.Lock()
	defer t.mu.Unlock()
	failGiven := func(batch []Tuple) {
		if len(waiting) > 0 && len(batch) > 0 && waiting[0].delivery == batch[0].delivery {
			batch = batch[:len(batch)-len(waiting)]
		}
		for i := range batch {
			in.fail(&batch[i], message)
		}
	}
	in.ackReturned()
	failGiven(in.inOrder.tuples)
	if t.Tracker != nil {
		for _, d := range t.Tracker.remembered() {
			failGiven(d.Tuples)
		}
	}
}
