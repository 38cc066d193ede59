package flow

import (
	"container/list"
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow/track"
)

// countedRoot stands in for a tree in a checkpointed topology, which has none. A tuple that names it needs an ack, but
// only its own task hears of that. No real tree has it, since there is no task 0.
const countedRoot track.Root = 1

// A custody is a checkpointed bolt's record of the batches that it has taken and that are not done. A batch is done
// when its tuples have been executed, and those that need it have been acked or failed. It is under Task.mu.
type custody struct {
	task *Task
	// undone has a *Delivery for each such batch, oldest first. unexecuted counts their tuples that await Execute.
	undone     list.List
	unexecuted int
	// taken is the serial of the last batch.
	taken    int64
	failures []Failure
	// looseEmits counts the emits towards state that had no anchor, and so may have been for any tuple.
	looseEmits int64

	// clock runs while a batch is undone and the task waits neither for credit nor for its store. The sweeper moves it, while isSweeping.
	clock      time.Duration
	sweeper    *time.Timer
	isSweeping bool
	// sweptAt is when the clock last moved, and blockedThen how long the task had so waited by then.
	sweptAt, blockedThen time.Duration
}

// A charge is what a custody knows of one batch.
type charge struct {
	place      *list.Element
	serial     int64
	unexecuted int
	// movedAt is the custody's clock when the bolt last executed one of the tuples, or asked for more time.
	movedAt time.Duration
	// looseEmits is the custody's count when the batch was taken.
	looseEmits int64
}

// A Failure is a tuple that its bolt has failed. That of a tick has only the tuple and the message.
type Failure struct {
	Tuple *Tuple
	// Serial is that of the tuple's batch.
	Serial    int64
	Message   string
	Permanent bool
	// HasEmitted says that the attempt may have emitted towards state, so that another could count twice.
	HasEmitted bool
}

// Progress says how far a checkpointed bolt has got. Its batches have serials from 1, in the order of their opening.
type Progress struct {
	// Taken is the serial of the last batch, and Done the highest up to which all are done.
	Taken, Done int64
	// IsHolding says that batches are undone only for want of acks.
	IsHolding bool
	// Acks counts all the task's acks.
	Acks int64
	// Failures are those since the last call of [Input.Progress]. Their batches may count as done.
	Failures []Failure
}

func newCustody(t *Task) *custody {
	c := &custody{task: t}
	c.sweeper = stoppedTimer(c.sweep)
	return c
}

// Progress is for a checkpointed bolt. [Task.Wake] signals whenever it may have changed.
func (in *Input) Progress() Progress {
	in.task.mu.Lock()
	defer in.task.mu.Unlock()
	c := in.custody
	p := Progress{Taken: c.taken, Done: c.taken, Acks: in.acks, Failures: c.failures}
	c.failures = nil
	for i := range p.Failures {
		failure := &p.Failures[i]
		failure.HasEmitted = !failure.Tuple.IsTick() && c.hasEmitted(failure.Tuple)
	}
	if oldest := c.undone.Front(); oldest != nil {
		p.Done, p.IsHolding = oldest.Value.(*Delivery).charge.serial-1, c.unexecuted == 0
	}
	return p
}

// HasSucceeded reports whether a tuple's batch is done, and the tuple has not failed.
func (in *Input) HasSucceeded(t *Tuple) bool {
	in.task.mu.Lock()
	defer in.task.mu.Unlock()
	return t.delivery.charge.place == nil && t.state != failed
}

// SetAside ends the bolt's part in a tuple that it is not to execute now, and returns the tuple's credit.
func (in *Input) SetAside(tuple []Tuple) {
	in.release(&tuple[0])
	if tuple[0].delivery.origin != nil { // a timer comes from no queue
		in.returnCredit(tuple)
	}
}

func (in *Input) release(t *Tuple) {
	in.task.mu.Lock()
	defer in.task.mu.Unlock()
	in.settle(t, acked)
	in.custody.countExecuted(t.delivery, 1)
}

func (c *custody) take(d *Delivery, now time.Duration) {
	c.taken++
	c.unexecuted += len(d.Tuples)
	d.isRemembered = true
	d.charge = &charge{place: c.undone.PushBack(d), serial: c.taken, unexecuted: len(d.Tuples), movedAt: c.clock, looseEmits: c.looseEmits}
	if !c.isSweeping {
		c.scheduleSweep(now, c.waited(now))
	}
}

// waited is how long the task has been held up by others, which is no tuple's fault.
func (c *custody) waited(now time.Duration) time.Duration {
	forCredit, _ := c.task.Output.Blocked.Read(now)
	forStore, _ := c.task.Stalled.Read(now)
	return forCredit + forStore
}

func (c *custody) countExecuted(d *Delivery, tuples int) {
	c.unexecuted -= tuples
	d.charge.unexecuted -= tuples
	d.charge.movedAt = c.clock
	c.dropIfDone(d)
	if c.unexecuted == 0 {
		c.task.signal()
	}
}

func (c *custody) dropIfDone(d *Delivery) {
	if d.pending > 0 || d.charge.unexecuted > 0 {
		return
	}
	c.undone.Remove(d.charge.place)
	d.charge.place = nil
	c.task.signal()
}

// noteFailure keeps a failure for [Input.Progress]. A tuple that needs no ack is dropped, as in a tracked topology.
func (c *custody) noteFailure(t *Tuple, message string, permanent bool) {
	if t.Tracked() {
		c.addFailure(Failure{Tuple: t, Serial: t.delivery.charge.serial, Message: message, Permanent: permanent})
	}
}

// failTick keeps a tick's failure for [Input.Progress], if the bolt has state that the tick may have left half edited.
func (c *Collector) failTick(tick *Tuple, message string) {
	t := c.task
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.component.Declared.HasState() && !c.instance.ended {
		t.Input.custody.addFailure(Failure{Tuple: tick, Message: message})
	}
}

func (c *custody) addFailure(failure Failure) {
	c.failures = append(c.failures, failure)
	c.task.wiring.Notify(TupleFailed)
	c.task.signal()
}

// hasEmitted reports whether anything may have been emitted towards state for t.
func (c *custody) hasEmitted(t *Tuple) bool {
	hasChildren := t.Tracked() && t.edges != t.record().membership(0).Edges
	return hasChildren && c.task.component.FeedsState || c.looseEmits != t.delivery.charge.looseEmits
}

// isTooLate reports whether an emit towards state is only for tuples that have failed. It must send nothing, since they
// may already await another attempt, as ones that have left no trace.
func (c *Collector) isTooLate(anchors []*Tuple) bool {
	mayCount := func(t *Tuple) bool { return t == nil || !t.Tracked() || t.orCopy().state != failed }
	return c.stream.declared.feedsState && len(anchors) > 0 && !slices.ContainsFunc(anchors, mayCount)
}

// looseLineage is for a tuple that has no anchor which needs an ack. All that a component with state emits needs one.
func (c *Collector) looseLineage() lineage {
	t := c.task
	if c.stream.declared.feedsState && t.Input != nil && !c.isForPoison {
		t.Input.custody.looseEmits++
	}
	if c.isForPoison || t.component.Remembers && !c.needsNoAck {
		return t.Tracker.countedLineage()
	}
	return lineage{}
}

func (k *Tracker) countedLineage() lineage { return lineage{1, countedRoot, &k.unusedEdges} }

// scheduleSweep keeps the real timeout within a tenth of the set one.
func (c *custody) scheduleSweep(now, blocked time.Duration) {
	c.isSweeping, c.sweptAt, c.blockedThen = true, now, blocked
	if timeout := c.task.layout.timeout; timeout > 0 {
		c.sweeper.Reset(timeout / 20)
	}
}

func (c *custody) sweep() {
	if overdue := c.findOverdue(); overdue != nil {
		c.task.wiring.Overdue(overdue)
	}
}

// findOverdue moves the clock, and returns a tuple that has been undone for longer than the message timeout, or nil.
func (c *custody) findOverdue() *Tuple {
	c.task.mu.Lock()
	defer c.task.mu.Unlock()
	c.isSweeping = false
	c.task.Input.ackReturned()
	if c.undone.Len() == 0 {
		return nil
	}
	now := c.task.layout.Now()
	blocked := c.waited(now)
	c.clock += max(0, now-c.sweptAt-(blocked-c.blockedThen))
	for place := c.undone.Front(); place != nil; place = place.Next() {
		d := place.Value.(*Delivery)
		// A batch may have been taken at any time since the clock last moved.
		if c.clock-d.charge.movedAt > c.task.layout.timeout*21/20 {
			if d.timer != nil {
				return &d.Tuples[0]
			}
			return d.firstUndone().Copy() // the batch may yet be finished, and recycled
		}
	}
	c.scheduleSweep(now, blocked)
	return nil
}

func (d *Delivery) firstUndone() *Tuple {
	if i := slices.IndexFunc(d.Tuples, func(t Tuple) bool { return t.isPending() }); i >= 0 {
		return &d.Tuples[i]
	}
	return &d.Tuples[len(d.Tuples)-d.charge.unexecuted]
}

// empty forgets the batches of a run that has ended.
func (c *custody) empty() {
	c.undone.Init()
	c.unexecuted, c.failures = 0, nil
}
