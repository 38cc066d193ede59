package flow

import (
	"maps"
	"time"
	"weak"

	"github.com/galestream/gale/internal/flow/track"
)

// pruneInterval is how often a ledger forgets the batches that the garbage collector has taken.
const pruneInterval = 5 * time.Second

// A ledger is a bolt's half of a [Tracker]: what it has yet to tell the spouts, and what it has yet to ack or fail.
type ledger struct {
	replies track.Replies
	// unsettled has the batches with a tracked tuple that is neither acked nor failed, in case the bolt crashes. It is
	// weak, so that a bolt which drops such a tuple does not pin its batch.
	unsettled map[weak.Pointer[Delivery]]struct{}
	pruned    time.Duration

	// parents are the anchors of the tuple being emitted, and roots their trees in order, unless it has one of each.
	parents []*Tuple
	roots   []track.Root
}

// remember keeps d until all its tracked tuples are settled.
func (l *ledger) remember(d *Delivery, now time.Duration) {
	if now-l.pruned >= pruneInterval {
		l.pruned = now
		maps.DeleteFunc(l.unsettled, func(key weak.Pointer[Delivery], _ struct{}) bool { return key.Value() == nil })
	}
	d.key, d.isRemembered = weak.Make(d), true
	l.unsettled[d.key] = struct{}{}
}

func (l *ledger) remembered() (batches []*Delivery) {
	for key := range l.unsettled {
		if d := key.Value(); d != nil {
			batches = append(batches, d)
		}
	}
	return batches
}

// ackTree passes over an ack that is for no tree, so it may be called on the nil Tracker of a bolt that tracks nothing.
func (k *Tracker) ackTree(ack track.Ack) {
	if ack.Root > countedRoot {
		k.replies.Ack(ack)
	}
}

// ackJoined acks a tuple in each of its several trees.
func (l *ledger) ackJoined(t *Tuple) {
	r := t.record()
	for i := range r.trees() {
		ack := r.membership(i)
		ack.Edges ^= t.edges
		l.replies.Ack(ack)
	}
}

// failTrees passes on that a failure is permanent only if t is in one tree. Of several, any one may be at fault.
func (l *ledger) failTrees(t *Tuple, message string, permanent bool) {
	r := t.record()
	for i := range r.trees() {
		l.replies.Fail(r.membership(i).Root, message, permanent && !t.isJoined)
	}
}

func (l *ledger) resetTimeouts(t *Tuple) {
	r := t.record()
	for i := range r.trees() {
		l.replies.Reset(r.membership(i).Root)
	}
}
