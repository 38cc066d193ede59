package flow

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/internal/value"
)

// Nothing in this file may store an emit's values: if they escaped, every emit would allocate. See [value.Append].

// routing is what few emits need beside their anchors and values.
type routing struct {
	// chosen has the tasks that the custom groupings returned, by route.
	chosen [][]int
	// receivers gathers the tasks that get a copy, if isListed.
	receivers []int
	isListed  bool
}

// emit is the one way by which a tuple leaves a component. An id makes it the root of a tree. Extra may be nil.
func (c *Collector) emit(anchors []*Tuple, id *any, values []any, extra *routing) {
	if c.stream.isInspected {
		if extra == nil {
			extra = new(routing)
		}
		extra.chosen = c.inspect(values)
	}
	mustWait, err := c.write(anchors, id, values, extra)
	if err != nil {
		c.refuse(anchors, id, err)
	} else if mustWait {
		c.awaitCredit()
	}
}

// write is the part of an emit that holds the task's lock. After an error, no copy has been written and no tree added.
// It is one long function because it is the hottest there is, and each call on its usual path costs 2% of a word count.
func (c *Collector) write(anchors []*Tuple, id *any, values []any, extra *routing) (mustWait bool, err error) {
	t, o, stream := c.task, &c.task.Output, c.stream
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.instance.ended {
		return false, nil
	}
	if len(values) != stream.fields || c.isDirect != stream.isDirect {
		return false, c.misuse(len(values))
	}

	// The usual tuple has one receiver, which has credit, and is encoded straight into the batch for that. Any other is
	// encoded aside, and then routed.
	var usual *lane
	switch r := stream.usualRoute; {
	case r == nil || extra != nil || !o.backlog.empty():
		if err := c.checkReceivers(extra); err != nil {
			return false, err
		}
	case r.rule == toNext:
		usual = o.deal(r)
	default:
		usual = o.openLaneFor(r, values[r.keys[0]])
	}

	var l lineage
	if len(anchors) == 1 && t.isSimpleAnchor(anchors[0]) {
		l = lineage{1, anchors[0].root, &anchors[0].edges}
	} else if id != nil {
		if l.trees, err = t.Tracker.treesOfRoot(); err != nil {
			return false, err
		}
	} else if l.trees, err = t.joinAnchors(anchors); err != nil {
		return false, err
	} else if l.trees == 0 && t.layout.Checkpointed {
		if c.isTooLate(anchors) {
			return false, nil
		}
		l = c.looseLineage()
	}

	data := o.aside[:0]
	if usual != nil {
		data = usual.batch
	}
	start := len(data)
	valuesStart := start + headSize(l.trees)
	if valuesStart > cap(data) {
		data = slices.Grow(data, valuesStart-start)
	}
	data = data[:valuesStart]
	for i := range values {
		if text, isString := values[i].(string); isString {
			data = value.AppendString(data, text)
		} else if data, err = value.Append(data, values[i]); err != nil {
			return false, stream.badValue(i, err)
		}
	}
	if size := len(data) - valuesStart; size > o.layout.tupleBytes {
		return false, o.layout.tooLarge(size)
	}

	// Nothing can go wrong from here on.
	encoded := record(data[start:])
	encoded.putHeader(l.trees, stream.index)
	if len(o.taps) > 0 {
		o.sample(stream.declared, encoded.values())
	}
	if id != nil && l.trees > 0 {
		l = t.Tracker.startTree(stream.index, *id)
	}
	copies := 1
	if usual != nil {
		if l.parentEdges != nil {
			encoded.putOnlyMembership(t.Tracker.newEdge(l))
		} else if l.trees > 0 {
			t.Tracker.putJoinedEdges(encoded)
		}
		usual.batch = data
		o.countInBatch(usual)
	} else {
		o.aside = data
		copies = o.route(c, encoded, l, extra)
		mustWait = !o.backlog.empty() && !t.component.Spout
	}
	if id != nil {
		t.Tracker.finishRoot(l.root, stream.index, *id, copies)
	}
	stream.emitted++
	stream.transferred += int64(copies)
	return mustWait, nil
}

// writeCopy adds a copy of a tuple that was encoded aside to the batch for its receiver, or without credit to the backlog.
func (o *Output) writeCopy(encoded record, l lineage, to target) {
	if l.parentEdges != nil {
		encoded.putOnlyMembership(o.task.Tracker.newEdge(l))
	} else if l.trees > 0 {
		o.task.Tracker.putJoinedEdges(encoded)
	}
	if o.backlog.empty() {
		if open := o.openLane(to); open != nil {
			open.batch = append(open.batch, encoded...)
			o.countInBatch(open)
			return
		}
	}
	o.addToBacklog(encoded, to)
}

func (s *outStream) badValue(i int, problem error) error {
	return fmt.Errorf("field %q holds %w", s.declared.Fields[i], problem)
}

// inspect shows the tuple to user code, and so runs before the lock is taken: the debug log, a test, and custom groupings.
// It returns the tasks that those chose, by route. It passes over a bad tuple, whose emit is about to be refused.
func (c *Collector) inspect(values []any) [][]int {
	t, stream := c.task, c.stream
	chosen := make([][]int, len(stream.routes))
	if len(values) != stream.fields || c.isDirect != stream.isDirect {
		return chosen
	}
	var encoded []byte
	for _, v := range values {
		var err error
		encoded, err = value.Append(encoded, v)
		if err != nil || len(encoded) > t.layout.tupleBytes {
			return chosen
		}
	}
	tuple := &loneDelivery(t.component, t.wiring.ID, stream.index, encoded).Tuples[0]
	t.Trace("emit", tuple)
	if t.wiring.Observe != nil {
		t.wiring.Observe(tuple)
	}
	for i, r := range stream.routes {
		if r.rule == toChosen {
			chosen[i] = slices.Clone(c.instance.choosers[r](tuple))
		}
	}
	return chosen
}
