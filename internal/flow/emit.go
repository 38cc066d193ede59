package flow

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/internal/value"
)

// An emission is one tuple on its way into the batches of its receivers. The values are passed beside it, and nothing
// may store them: if they escaped, every emit would allocate. See [value.Append].
type emission struct {
	stream *outStream
	lineage
	// copies counts those written so far.
	copies int
	// isListed says that the caller wants the receivers, which gather in Output.receivers.
	isListed bool
}

// emit is the one way by which a tuple leaves a component. An id makes it the root of a tree. Unless receivers is nil,
// the receiving tasks are appended to it.
func (c *Collector) emit(anchors []*Tuple, id *any, values []any, receivers *[]int) {
	var chosen [][]int
	if c.stream.isInspected {
		chosen = c.inspect(values)
	}
	mustWait, err := c.write(anchors, id, values, chosen, receivers)
	if err != nil {
		c.refuse(anchors, id, err)
	} else if mustWait {
		c.awaitCredit()
	}
}

// write is the part of an emit that holds the task's lock. After an error, no copy has been written and no tree added.
func (c *Collector) write(anchors []*Tuple, id *any, values []any, chosen [][]int, receivers *[]int) (mustWait bool, err error) {
	t, o, stream := c.task, &c.task.Output, c.stream
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.life.ended {
		return false, nil
	}
	if len(values) != stream.fields || c.isDirect != stream.isDirect {
		return false, c.misuse(len(values))
	}
	if stream.isGuarded || !o.backlog.empty() {
		if err := c.checkReceivers(chosen); err != nil {
			return false, err
		}
	}

	e := emission{stream: stream, isListed: receivers != nil}
	switch {
	case id != nil:
		err = t.Tracker.startTree(&e.lineage, stream.index, *id)
	case len(anchors) == 1 && t.isSimpleAnchor(anchors[0]):
		e.trees, e.root, e.parentEdges = 1, anchors[0].root, &anchors[0].edges
	case len(anchors) > 0:
		err = t.joinAnchors(&e.lineage, anchors)
	}
	if err == nil {
		err = o.route(&e, values, c.receiver, chosen)
	}
	if id != nil {
		t.Tracker.finishRoot(&e, *id, err)
	} else if e.parentEdges == nil && e.trees > 0 {
		t.Tracker.forgetParents()
	}
	if err != nil {
		return false, err
	}

	stream.emitted++
	stream.transferred += int64(e.copies)
	if receivers != nil {
		*receivers = append(*receivers, o.receivers...)
		o.receivers = o.receivers[:0]
	}
	return !o.backlog.empty() && !t.component.Spout, nil
}

// writeCopy adds one copy of the tuple to the batch for its receiver, or without credit to the backlog. The first copy
// is encoded in place, and only it can fail. A shuffle passes no lane, and gets the next one that has credit.
func (o *Output) writeCopy(e *emission, values []any, r *route, l *lane) error {
	if e.isListed && l == nil {
		l = o.dealAtOnce(r)
	}
	var open *lane
	if o.backlog.empty() {
		open = o.openLane(r, l)
	}
	buffer := &o.backlog.records.items
	if open != nil {
		buffer = &open.batch
	}

	start, head := len(*buffer), headSize(e.trees)
	data := slices.Grow(*buffer, head)[:start+head]
	if e.copies > 0 {
		data = append(data, o.encoded...)
	} else {
		var err error
		if data, err = o.encode(data, e.stream, values); err != nil {
			return err
		}
		if e.stream.hasCopies || len(o.taps) > 0 {
			o.keepValues(e.stream, data[start+head:])
		}
	}
	written := record(data[start:])
	written.putHeader(e.trees, e.stream.index)
	if e.parentEdges != nil {
		o.task.Tracker.putEdge(written, &e.lineage)
	} else if e.trees > 0 {
		o.task.Tracker.putJoinedEdges(written)
	}
	*buffer = data

	e.copies++
	if e.isListed {
		o.receivers = append(o.receivers, l.to)
	}
	if open != nil {
		o.countInBatch(open)
	} else {
		o.countInBacklog(r, l, len(written))
	}
	return nil
}

// encode appends a tuple's values to data. It needs no lock.
func (o *Output) encode(data []byte, stream *outStream, values []any) (_ []byte, err error) {
	start := len(data)
	for i, v := range values {
		if text, isString := v.(string); isString {
			data = value.AppendString(data, text)
		} else if data, err = value.Append(data, v); err != nil {
			return nil, fmt.Errorf("field %q holds %w", stream.declared.Fields[i], err)
		}
	}
	if size := len(data) - start; size > o.layout.tupleBytes {
		return nil, o.layout.tooLarge(size)
	}
	return data, nil
}

// keepValues shows the encoded values of a tuple's first copy to the taps, and keeps them for the other copies.
func (o *Output) keepValues(stream *outStream, encoded []byte) {
	o.encoded = append(o.encoded[:0], encoded...)
	o.sample(stream.declared, encoded)
}

// writeNowhere checks and taps a tuple that no task is to receive.
func (o *Output) writeNowhere(stream *outStream, values []any) error {
	encoded, err := o.encode(o.encoded[:0], stream, values)
	if err == nil {
		o.encoded = encoded
		o.sample(stream.declared, encoded)
	}
	return err
}

// inspect shows the tuple to user code, and so runs before the lock is taken: the debug log, a test, and custom groupings.
// It returns the tasks that those chose, by route. It passes over a bad tuple, whose emit is about to be refused.
func (c *Collector) inspect(values []any) [][]int {
	t, stream := c.task, c.stream
	chosen := make([][]int, len(stream.routes))
	if len(values) != stream.fields || c.isDirect != stream.isDirect {
		return chosen
	}
	encoded, err := t.Output.encode(nil, stream, values)
	if err != nil {
		return chosen
	}
	tuple := &loneDelivery(t.component, t.wiring.ID, stream.index, encoded).Tuples[0]
	t.Trace("emit", tuple)
	if t.wiring.Observe != nil {
		t.wiring.Observe(tuple)
	}
	for i, r := range stream.routes {
		if r.rule == toChosen {
			chosen[i] = slices.Clone(c.life.choosers[r](tuple))
		}
	}
	return chosen
}
