package flow

import (
	"maps"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"
	"weak"
)

// An Ack changes a tree by the edges that a tuple ended and those that it started.
type Ack struct {
	Root  Root
	Edges uint64
}

// A Rejection fails a tree.
type Rejection struct {
	Root    Root
	Task    int
	Message string
}

// Verdicts are what bolts have to say about one spout task's trees.
type Verdicts struct {
	Spout, Bolt int
	Acks        []Ack
	Rejections  []Rejection
	// Resets restart their trees' timeouts.
	Resets []Root
}

const (
	// MaxVerdicts is the most verdicts that a bolt sends together.
	MaxVerdicts = 1024
	// MaxMessageBytes is how much of a bolt's error reaches the spout.
	MaxMessageBytes = 1024
)

func (v *Verdicts) len() int { return len(v.Acks) + len(v.Rejections) + len(v.Resets) }

func (v *Verdicts) reset() {
	clear(v.Rejections)
	v.Acks, v.Rejections, v.Resets = v.Acks[:0], v.Rejections[:0], v.Resets[:0]
}

// foldAck appends ack, unless it can join the last one. A tree's tuples tend to arrive together.
func foldAck(acks []Ack, ack Ack) []Ack {
	if last := len(acks) - 1; last >= 0 && acks[last].Root == ack.Root {
		acks[last].Edges ^= ack.Edges
		return acks
	}
	return append(acks, ack)
}

// A ledger is a bolt's record of its inputs.
type ledger struct {
	counts map[*Component][]inputCounts
	// untimed has the counts with acks since the clock was last read.
	untimed []*inputCounts
	// verdicts are by spout task. Those in unsent have something to say, and latest was used last.
	verdicts map[int]*Verdicts
	unsent   []*Verdicts
	latest   *Verdicts
	// holding has the deliveries with tuples that the bolt has yet to ack or fail, in case it panics.
	// It is weak, so that a bolt that drops a tuple without a verdict does not pin the batch.
	holding map[weak.Pointer[Delivery]]struct{}
	pruned  time.Duration

	// inOrder is the delivery that a basic bolt is executing. It has returned from the first returned of those tuples,
	// and the first settled have their verdicts.
	inOrder  *Delivery
	returned atomic.Int64
	settled  int
}

func (l *ledger) init() {
	l.counts, l.verdicts, l.holding = map[*Component][]inputCounts{}, map[int]*Verdicts{}, map[weak.Pointer[Delivery]]struct{}{}
}

// Receive opens a batch for the bolt. If the bolt can hold tuples, they are remembered for [Outbox.FailHeld].
func (o *Outbox) Receive(batch Batch, now time.Duration, canHold bool) *Delivery {
	d := newDelivery(o.layout.ComponentOf(batch.From), batch)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tapInputs(d)
	l := &o.ledger
	d.owner, d.started, d.counts = o, now, l.counts[d.source]
	if d.counts == nil {
		d.counts = make([]inputCounts, len(d.source.Streams))
		l.counts[d.source] = d.counts
	}
	if !canHold && o.component.Concurrency == 1 {
		l.inOrder, l.settled = d, 0
		l.returned.Store(0)
	}
	if canHold && d.held > 0 {
		l.prune(now)
		d.key = weak.Make(d)
		l.holding[d.key] = struct{}{}
	} else {
		d.held = 0
	}
	return d
}

const pruneInterval = 5 * time.Second

// prune forgets the deliveries that have been collected, so that a bolt that never acks leaks nothing.
func (l *ledger) prune(now time.Duration) {
	if now-l.pruned >= pruneInterval {
		l.pruned = now
		maps.DeleteFunc(l.holding, func(key weak.Pointer[Delivery], _ struct{}) bool { return key.Value() == nil })
	}
}

// Trace logs that t is about to be executed, if topology.debug is set.
func (o *Outbox) Trace(t *Tuple) { o.trace("execute", t) }

// Ack ends t's part in its trees. Only the first Ack or Fail of a tuple counts.
func (c *Collector) Ack(t *Tuple) {
	if c.enter("ack", t) {
		c.outbox.ack(unsafe.Slice(t, 1))
		c.outbox.mu.Unlock()
	}
}

// Returned acks the first n tuples of a basic bolt's delivery, apart from any that were failed. It leaves the work
// to the end of the batch, or to the timer, which is cheaper than taking the lock for each.
func (o *Outbox) Returned(n int) {
	if n > 0 {
		o.ledger.returned.Store(int64(n))
		o.arm()
	}
}

func (o *Outbox) ackReturned() {
	l := &o.ledger
	if returned := int(l.returned.Load()); returned > l.settled {
		o.ack(l.inOrder.Tuples[l.settled:returned])
		l.settled = returned
	}
}

// ack acks the unsettled among tuples, which are all of one delivery. Neighbours mostly share their stream and often
// their tree, so both are dealt with in runs.
func (o *Outbox) ack(tuples []Tuple) {
	d, stream, count := tuples[0].delivery, tuples[0].stream, 0
	var run Ack
	for i := range tuples {
		t := &tuples[i]
		if t.state != unsettled {
			continue
		}
		if t.stream != stream {
			o.countAcks(d, stream, count)
			stream, count = t.stream, 0
		}
		if t.root != run.Root {
			o.addAck(run)
			run = Ack{Root: t.root}
		}
		if run.Edges ^= t.edges; t.joined {
			o.ackJoined(t)
		}
		count++
		o.settle(t, acked)
	}
	o.addAck(run)
	o.countAcks(d, stream, count)
}

func (o *Outbox) ackJoined(t *Tuple) {
	r := t.record()
	for i := range r.trees() {
		own := r.anchor(i)
		o.addAck(Ack{own.Root, own.Edges ^ t.edges})
	}
}

func (o *Outbox) addAck(ack Ack) {
	if ack.Root != 0 {
		v := o.verdictsFor(ack.Root)
		v.Acks = foldAck(v.Acks, ack)
	}
}

// Fail fails t's trees.
func (c *Collector) Fail(t *Tuple, message string) {
	if c.enter("fail", t) {
		c.outbox.fail(t, message)
		c.outbox.mu.Unlock()
	}
}

// ResetTimeout restarts the timeouts of t's trees.
func (c *Collector) ResetTimeout(t *Tuple) {
	if !c.enter("reset timeout", t) {
		return
	}
	o, r := c.outbox, t.record()
	for i := range r.trees() {
		root := r.anchor(i).Root
		v := o.verdictsFor(root)
		v.Resets = append(v.Resets, root)
	}
	o.mu.Unlock()
}

// enter takes the outbox's lock and returns true if c may give a verdict on t.
func (c *Collector) enter(verdict string, t *Tuple) bool {
	o := c.outbox
	if t.delivery.owner != o {
		if !t.IsTick() {
			o.Report(errForeignTuple)
		}
		return false
	}
	if o.debug {
		o.trace(verdict, t)
	}
	o.mu.Lock()
	if c.life != o.life {
		o.mu.Unlock()
		return false
	}
	return true
}

func (o *Outbox) fail(t *Tuple, message string) {
	if t.state != unsettled {
		return
	}
	if len(message) > MaxMessageBytes {
		message = strings.ToValidUTF8(message[:MaxMessageBytes], "")
	}
	r := t.record()
	for i := range r.trees() {
		root := r.anchor(i).Root
		v := o.verdictsFor(root)
		v.Rejections = append(v.Rejections, Rejection{root, o.Task, message})
	}
	t.delivery.counts[t.stream].failed++
	o.settle(t, failed)
}

func (o *Outbox) settle(t *Tuple, state tupleState) {
	t.state = state
	if d := t.delivery; d.held > 0 && t.Tracked() {
		if d.held--; d.held == 0 {
			delete(o.ledger.holding, d.key)
		}
	}
}

// FailHeld fails every tuple that the bolt was given and has not settled. Those in waiting, the end of the delivery
// in hand, are left for its successor.
func (o *Outbox) FailHeld(message string, waiting []Tuple) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for key := range o.ledger.holding {
		d := key.Value()
		if d == nil {
			continue
		}
		given := d.Tuples
		if len(waiting) > 0 && waiting[0].delivery == d {
			given = given[:len(given)-len(waiting)]
		}
		for i := range given {
			o.fail(&given[i], message)
		}
	}
}

// verdictsFor returns the verdicts for root's spout, with room for one more.
func (o *Outbox) verdictsFor(root Root) *Verdicts {
	v := o.ledger.latest
	if v == nil || v.Spout != root.spout() || v.len() >= MaxVerdicts {
		v = o.switchVerdicts(root.spout())
	}
	return v
}

func (o *Outbox) switchVerdicts(spout int) *Verdicts {
	l := &o.ledger
	v := l.verdicts[spout]
	switch {
	case v == nil:
		v = &Verdicts{Spout: spout, Bolt: o.Task}
		l.verdicts[spout] = v
		fallthrough
	case v.len() == 0:
		l.unsent = append(l.unsent, v)
		o.arm()
	case v.len() >= MaxVerdicts:
		o.Tell(v)
		v.reset()
	}
	l.latest = v
	return v
}

func (o *Outbox) sendVerdicts() {
	l := &o.ledger
	if len(l.untimed) > 0 {
		l.timeAcks(o.layout.Now())
	}
	for _, v := range l.unsent {
		o.Tell(v)
		v.reset()
	}
	l.unsent, l.latest = l.unsent[:0], nil
}
