package flow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A lineage says which trees the tuple being emitted joins. Each copy of it gets fresh edges, which its parents
// remember until they are acked.
type lineage struct {
	// Nearly every tuple is in one tree through one parent. That is root, and parent is where its edges are XORed.
	root   Root
	parent *uint64
	// joined says that the parents are in Outbox.joining instead.
	joined bool
	// copies counts those made so far.
	copies int
}

var (
	errAnchorAcked  = errors.New("it is anchored to a tuple that was already acked; emit first, then ack")
	errForeignTuple = errors.New("the tuple was given to another task, and only that task may anchor to, ack or fail it")
)

// descend makes l the child of anchors. It passes over those that are in no tree, or whose trees have failed.
func (o *Outbox) descend(l *lineage, anchors []*Tuple) error {
	for _, anchor := range anchors {
		switch {
		case anchor == nil:
		case anchor.delivery.owner != o:
			if !anchor.IsTick() {
				return errForeignTuple
			}
		case anchor.state == acked:
			return errAnchorAcked
		case anchor.state == failed:
		case l.parent == nil && anchor.record().trees() == 1:
			l.root, l.parent = anchor.record().anchor(0).Root, &anchor.children
		case anchor.record().trees() > 0:
			l.joined = true
		}
	}
	if l.joined {
		return o.join(anchors)
	}
	return nil
}

func (o *Outbox) join(anchors []*Tuple) error {
	trees := 0
	for _, anchor := range anchors {
		if anchor != nil && anchor.delivery.owner == o && anchor.state == unsettled {
			o.joining, trees = append(o.joining, anchor), trees+anchor.record().trees()
		}
	}
	if trees > maxAnchors {
		o.joining = nil
		return fmt.Errorf("its anchors are in %d trees, and a tuple can be in %d", trees, maxAnchors)
	}
	return nil
}

// appendCopy adds the record of one more copy to dst.
func (o *Outbox) appendCopy(dst []byte, stream uint16, l *lineage) []byte {
	l.copies++
	switch {
	case l.joined:
		return appendRecord(dst, stream, o.joinedEdges(), o.values)
	case l.parent != nil:
		edge := o.random.Uint64()
		*l.parent ^= edge
		return appendRecord(dst, stream, []Ack{{l.root, edge}}, o.values)
	default:
		return appendRecord(dst, stream, nil, o.values)
	}
}

// joinedEdges names each root once. With a root twice, the tuple's children would cancel out of its ack.
func (o *Outbox) joinedEdges() []Ack {
	edges := o.edgeBuffer[:0]
	for _, parent := range o.joining {
		r, edge := parent.record(), o.random.Uint64()
		parent.children ^= edge
		for i := range r.trees() {
			edges = append(edges, Ack{r.anchor(i).Root, edge})
		}
	}
	slices.SortFunc(edges, func(a, b Ack) int { return cmp.Compare(a.Root, b.Root) })
	o.edgeBuffer = edges[:0]
	for _, edge := range edges {
		o.edgeBuffer = foldAck(o.edgeBuffer, edge)
	}
	return o.edgeBuffer
}
