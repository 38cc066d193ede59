package flow

import (
	"sync"
	"unsafe"

	"github.com/galestream/gale/internal/budget"
)

const (
	// deliveryOverhead is about what a batch takes beside its data and its tuples, with its place in the ledger.
	deliveryOverhead = int64(unsafe.Sizeof(Delivery{})) + 64
	// harmlessPinnedBytes is how much a holder may pin before it looks at how well that is used.
	harmlessPinnedBytes = 1 << 20
)

// A Holder counts, in an instance's account, the memory that its held tuples keep alive. That is not their own size: a
// tuple pins the whole of its batch. It is safe for concurrent use.
type Holder struct {
	*budget.Account

	mu sync.Mutex
	// pinned is the size of the batches that have a held tuple. needed is what those tuples would take, each in a batch
	// of its own.
	pinned, needed int64
}

// Hold counts a tuple until [Holder.Release], and returns the tuple to keep in its place.
//
// That is t itself, unless the batches that are pinned are mostly of tuples that have gone. Then it is a copy that pins
// nothing else. Whatever is done to t from then on is done to the copy.
func (h *Holder) Hold(t *Tuple) *Tuple {
	h.mu.Lock()
	defer h.mu.Unlock()
	t = t.orCopy()
	isWasteful := h.pinned > harmlessPinnedBytes && h.pinned > 2*h.needed
	if owner := t.delivery.owner; isWasteful && t.delivery.holds == 0 && owner != nil && owner.mayCopyHeld() {
		t = owner.Input.replaceByCopy(t)
	}
	h.count(t, 1)
	return t
}

// mayCopyHeld is false where a batch is needed whole: to ack a basic bolt's tuples in order, or until it is done.
func (t *Task) mayCopyHeld() bool { return !t.wiring.Basic && !t.layout.Checkpointed }

// Release ends one Hold of a tuple.
func (h *Holder) Release(t *Tuple) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t = t.orCopy()
	if t.delivery.holds > 0 {
		h.count(t, -1)
	}
}

// count adds or removes one hold. A batch counts from its first hold to the end of its last.
func (h *Holder) count(t *Tuple, change int32) {
	d := t.delivery
	wasPinned := d.holds > 0
	d.holds += change
	h.needed += int64(change) * deliverySize(1, t.Size())
	if isPinned := d.holds > 0; isPinned != wasPinned {
		size := int64(change) * deliverySize(len(d.Tuples), cap(d.data))
		h.pinned += size
		h.Add(size)
	}
}

func deliverySize(tuples, dataBytes int) int64 {
	return deliveryOverhead + int64(tuples)*int64(unsafe.Sizeof(Tuple{})) + int64(dataBytes)
}

// replaceByCopy returns a tuple in a batch of its own, which takes over t's part in its trees.
func (in *Input) replaceByCopy(t *Tuple) *Tuple {
	old := t.delivery
	replacement := t.Copy()
	d := replacement.delivery
	d.opened, d.counts = old.opened, old.counts

	in.task.mu.Lock()
	defer in.task.mu.Unlock()
	if old.copies == nil {
		old.copies = map[uint32]*Tuple{}
	}
	old.copies[t.offset] = replacement
	replacement.edges, replacement.state = t.edges, t.state
	if t.isPending() {
		in.task.Tracker.remember(d, old.opened)
	}
	if t.state == unsettled {
		in.settle(t, replaced)
	}
	return replacement
}

// orCopy returns the tuple that has replaced t, or else t. The caller holds the owner's mu, or its holder's.
func (t *Tuple) orCopy() *Tuple {
	if t.delivery.copies == nil {
		return t
	}
	if replacement := t.delivery.copies[t.offset]; replacement != nil {
		return replacement.orCopy()
	}
	return t
}
