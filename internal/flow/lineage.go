package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/galestream/gale/internal/flow/track"
)

// A lineage says which trees the tuple being emitted joins. Each copy of the tuple gets a fresh edge from each parent,
// which the parent remembers until it is acked.
type lineage struct {
	// trees is the number of them.
	trees int
	// Nearly every tuple is in one tree, through one parent. Then root is that tree, and parentEdges is where the
	// parent gathers its edges. Otherwise parentEdges is nil, and the Tracker has the parents and the roots.
	root        track.Root
	parentEdges *uint64
}

var (
	errAnchorAcked  = errors.New("it is anchored to a tuple that was already acked; emit first, then ack")
	errForeignTuple = errors.New("the tuple was given to another task, and only that task may anchor to, ack or fail it")
)

// isSimpleAnchor reports whether anchor is one of t's unsettled tuples, in exactly one tree.
func (t *Task) isSimpleAnchor(anchor *Tuple) bool {
	return anchor != nil && anchor.root != 0 && anchor.delivery.owner == t && anchor.state == unsettled
}

// joinAnchors makes the tuple being emitted the child of anchors, and returns the number of trees that it is then in.
// It passes over the anchors that are in no tree, or whose trees have failed.
func (t *Task) joinAnchors(anchors []*Tuple) (trees int, _ error) {
	memberships := 0
	for _, anchor := range anchors {
		switch {
		case anchor == nil:
		case anchor.delivery == nil:
			panic("an emit was anchored to a zero Tuple: anchor to one that Execute was given, or to nil")
		case anchor.IsTick():
		case anchor.delivery.owner != t:
			return 0, errForeignTuple
		case anchor.orCopy().state == acked:
			return 0, errAnchorAcked
		case anchor.orCopy().isPending():
			memberships += anchor.record().trees()
		}
	}
	if memberships > maxTrees {
		return 0, fmt.Errorf("its anchors are in %d trees, and a tuple can be in %d", memberships, maxTrees)
	}
	if memberships == 0 {
		return 0, nil
	}
	return t.Tracker.adoptParents(anchors), nil
}

// adoptParents remembers the pending among anchors, and returns the number of trees that they are in. A record must name
// each root once: with one twice, the tuple's own children would cancel out of its ack.
func (k *Tracker) adoptParents(anchors []*Tuple) (trees int) {
	k.forgetParents()
	for _, anchor := range anchors {
		if anchor == nil || !anchor.orCopy().isPending() {
			continue
		}
		k.parents = append(k.parents, anchor.orCopy())
		r := anchor.record()
		for i := range r.trees() {
			k.roots = append(k.roots, r.membership(i).Root)
		}
	}
	slices.Sort(k.roots)
	k.roots = slices.Compact(k.roots)
	return len(k.roots)
}

// forgetParents lets go of the last joined tuple's anchors, which would otherwise pin their batches.
func (k *Tracker) forgetParents() {
	clear(k.parents)
	k.parents, k.roots = k.parents[:0], k.roots[:0]
}

// newEdge links one more copy to its only parent, and returns the copy's root and edge.
func (k *Tracker) newEdge(l lineage) track.Ack {
	edge := k.edges.Next()
	*l.parentEdges ^= edge
	return track.Ack{Root: l.root, Edges: edge}
}

// putJoinedEdges links a copy to each of the adopted parents. Its edge in a tree is the XOR of those from the parents
// that are in that tree.
func (k *Tracker) putJoinedEdges(child record) {
	for place, root := range k.roots {
		child.putMembership(place, track.Ack{Root: root})
	}
	for _, parent := range k.parents {
		edge := k.edges.Next()
		parent.edges ^= edge
		r := parent.record()
		for i := range r.trees() {
			place, _ := slices.BinarySearch(k.roots, r.membership(i).Root)
			m := child.membership(place)
			m.Edges ^= edge
			child.putMembership(place, m)
		}
	}
}
