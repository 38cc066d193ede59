package flow

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
)

// A lineage says which trees the tuple being emitted joins. Each copy of it gets fresh edges, which its parents
// remember until they are acked.
type lineage struct {
	// Nearly every tuple is in one tree through one parent. That is root, and parent is where its edges are XORed.
	// Otherwise parent is nil, and any parents are in Outbox.joining.
	root   Root
	parent *uint64
	stream uint16
	// copies counts those made so far.
	copies int
}

// An edgeSource makes edges with the wyrand generator, which unlike the standard ones is small enough to be inlined.
type edgeSource uint64

func (s *edgeSource) next() uint64 {
	*s += 0xa0761d6478bd642f
	high, low := bits.Mul64(uint64(*s), uint64(*s)^0xe7037ed1a0b428db)
	return high ^ low
}

var (
	errAnchorAcked  = errors.New("it is anchored to a tuple that was already acked; emit first, then ack")
	errForeignTuple = errors.New("the tuple was given to another task, and only that task may anchor to, ack or fail it")
)

// join makes the tuple the child of anchors, passing over those that are in no tree, or whose trees have failed.
func (o *Outbox) join(anchors []*Tuple) error {
	trees := 0
	for _, anchor := range anchors {
		switch {
		case anchor == nil || anchor.IsTick():
		case anchor.delivery.owner != o:
			return errForeignTuple
		case anchor.state == acked:
			return errAnchorAcked
		case anchor.state == unsettled && anchor.Tracked():
			o.joining, trees = append(o.joining, anchor), trees+anchor.record().trees()
		}
	}
	if trees > maxAnchors {
		return fmt.Errorf("its anchors are in %d trees, and a tuple can be in %d", trees, maxAnchors)
	}
	return nil
}

// appendCopy adds the record of one more copy to dst.
func (o *Outbox) appendCopy(dst []byte, l *lineage) []byte {
	if l.parent == nil {
		return appendRecord(dst, l.stream, o.joinedEdges(), o.values)
	}
	return appendRecord(dst, l.stream, []Ack{o.newEdge(l)}, o.values)
}

func (o *Outbox) newEdge(l *lineage) Ack {
	edge := o.random.next()
	*l.parent ^= edge
	return Ack{l.root, edge}
}

// joinedEdges names each root once. With a root twice, the tuple's children would cancel out of its ack.
func (o *Outbox) joinedEdges() []Ack {
	if len(o.joining) == 0 {
		return nil
	}
	edges := o.edgeBuffer[:0]
	for _, parent := range o.joining {
		r, edge := parent.record(), o.random.next()
		parent.edges ^= edge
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

func (o *Outbox) forgetJoining() {
	clear(o.joining)
	o.joining = o.joining[:0]
}
