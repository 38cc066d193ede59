package flow

import (
	"slices"

	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/keyspace"
)

// This file serves typed streams, which encode their own tuples and run several operators in one task.

// EmitEncoded emits, in a checkpointed topology, values that are already encoded. Hash is that of the field by which the
// stream is grouped. An id, unless nil, is a spout's for the tuple.
//
// The tuple needs an ack, and has no anchor: the caller must not fail the input that it came from. Unlike other emits,
// this one returns why it was refused, and holds back a spout that is far beyond its credit.
func (c *Collector) EmitEncoded(values []byte, hash uint64, id *any) error {
	t := c.task
	if len(values) > t.layout.tupleBytes {
		return t.layout.tooLarge(len(values))
	}
	if c.stream.isInspected {
		c.observe(values)
	}
	switch isBehind := c.writeEncoded(values, hash, id); {
	case !isBehind:
	case t.component.Spout:
		c.AwaitBacklog()
	default:
		c.awaitCredit()
	}
	return nil
}

func (c *Collector) writeEncoded(values []byte, hash uint64, id *any) (isBehind bool) {
	t, o, stream := c.task, &c.task.Output, c.stream
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.instance.ended {
		return false
	}
	if len(o.taps) > 0 {
		o.sample(stream.declared, values)
	}

	copies := 1
	if l := o.openLaneOf(stream, hash); l != nil {
		l.batch = appendCounted(l.batch, stream.index, values)
		o.countInBatch(l)
	} else {
		o.aside = appendCounted(o.aside[:0], stream.index, values)
		copies = o.route(c, o.aside, t.Tracker.countedLineage(), nil)
		isBehind = !o.backlog.empty()
	}
	if id != nil {
		t.Tracker.awaitCheckpoint(stream.index, *id)
	}
	stream.emitted++
	stream.transferred += int64(copies)
	return isBehind
}

// openLaneOf returns the lane to a hash's owner, if that is the stream's only receiver and can take a tuple now.
func (o *Output) openLaneOf(stream *outStream, hash uint64) *lane {
	r := stream.usualRoute
	if r == nil || r.rule != toKeysOwner || !o.backlog.empty() {
		return nil
	}
	l := o.laneAt(r, keyspace.Owner(hash, len(r.candidates)))
	if !o.hasRoom(l) {
		return nil
	}
	return l
}

// appendCounted adds the record of a tuple that needs an ack.
func appendCounted(dst []byte, stream uint16, values []byte) []byte {
	start := len(dst)
	dst = slices.Grow(dst, headSize(1)+len(values))
	dst = append(dst[:start+headSize(1)], values...)
	added := record(dst[start:])
	added.putHeader(1, stream)
	added.putOnlyMembership(track.Ack{Root: countedRoot})
	return dst
}

// observe shows a tuple to the debug log and to a test.
func (c *Collector) observe(values []byte) {
	t := c.task
	tuple := &loneDelivery(t.component, t.wiring.ID, c.stream.index, values).Tuples[0]
	t.Trace("emit", tuple)
	if t.wiring.Observe != nil {
		t.wiring.Observe(tuple)
	}
}

// IsWatched reports whether a tap, the debug log or a test may want to see the tuples of c's stream.
func (c *Collector) IsWatched() bool { return c.stream.isInspected || c.task.Output.isTapped.Load() }

// Show lets those who watch see values as a tuple of c's stream. It sends nothing, and counts nothing.
func (c *Collector) Show(values []byte) {
	if c.stream.isInspected {
		c.observe(values)
	}
	c.task.mu.Lock()
	defer c.task.mu.Unlock()
	c.task.Output.sample(c.stream.declared, values)
}

// CountEmits adds to the statistics of c's stream, for records that were passed on by plain calls. A spout has then moved,
// and is due a checkpoint, even if no tuple has left it.
func (c *Collector) CountEmits(n int64) {
	c.task.mu.Lock()
	defer c.task.mu.Unlock()
	c.stream.emitted += n
	if c.task.component.Spout {
		c.task.Tracker.noteChange()
	}
}

// ResetTimeouts gives a full timeout to every tuple that a checkpointed bolt has in hand. It does nothing for a spout.
func (c *Collector) ResetTimeouts() {
	t := c.task
	if t.component.Spout || t.component.ServesCalls {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	held := t.Input.custody
	for place := held.undone.Front(); place != nil; place = place.Next() {
		place.Value.(*Delivery).charge.movedAt = held.clock
	}
}
