package stream

import (
	"math/bits"

	"github.com/galestream/gale/topology/stream/internal/pack"
)

// A partial is the total of some records of one key, which are all in the same windows.
type partial[A any] struct {
	Total   A
	Records int64
	// SpanMillis is the time from the first of them to the last.
	SpanMillis int64
}

type heldPartial[K comparable, A any] struct {
	key K
	// at is the time of the first record.
	at int64
	partial[A]
}

// A heldPane has the partials that a task holds for one pane, by key. It is a hash table with linear probing. Unlike a map,
// it hashes a new key only once, and can be emptied without freeing anything.
type heldPane[K comparable, A any] struct {
	// The pane is the event times from one until just before another.
	from, to int64
	// due is the first watermark that must not be sent before its partials.
	due int64
	// records counts those that were folded in, and bytes is about the memory that the totals refer to.
	records int64
	bytes   int

	held []heldPartial[K, A]
	// A slot is 0, or has a place in held, from 1, in its low placeBits, and some of the key's hash in the rest. A key's search
	// starts at the slot that its hash's high bits give. Under half of the slots are in use.
	slots []uint32
	shift uint
}

const (
	placeBits  = 15
	placeMask  = 1<<placeBits - 1
	firstSlots = 16
)

func newHeldPane[K comparable, A any]() *heldPane[K, A] {
	p := new(heldPane[K, A])
	p.makeSlots(firstSlots)
	return p
}

func (p *heldPane[K, A]) makeSlots(count int) {
	p.slots, p.shift = make([]uint32, count), uint(64-bits.TrailingZeros(uint(count)))
}

func slotTag(hash uint64) uint32 { return uint32(hash) &^ placeMask }

// find returns a key's partial, or nil.
func (p *heldPane[K, A]) find(key K, hash uint64) *heldPartial[K, A] {
	slots, tag := p.slots, slotTag(hash)
	for place := int(hash >> (p.shift & 63)); slots[place] != 0; place = (place + 1) & (len(slots) - 1) {
		if slots[place]&^placeMask != tag {
			continue
		}
		if h := &p.held[slots[place]&placeMask-1]; h.key == key {
			return h
		}
	}
	return nil
}

// add takes a copy of the partial of a key that p does not have, and returns the copy.
func (p *heldPane[K, A]) add(h *heldPartial[K, A], hash uint64, keys *pack.KeyCodec[K]) *heldPartial[K, A] {
	if 2*len(p.held) >= len(p.slots) {
		p.makeSlots(2 * len(p.slots))
		for i := range p.held {
			p.index(i, keys.Hash(&p.held[i].key))
		}
	}
	p.index(len(p.held), hash)
	p.held = append(p.held, *h)
	return &p.held[len(p.held)-1]
}

func (p *heldPane[K, A]) index(placeInHeld int, hash uint64) {
	place := int(hash >> p.shift)
	for p.slots[place] != 0 {
		place = (place + 1) & (len(p.slots) - 1)
	}
	p.slots[place] = slotTag(hash) | uint32(placeInHeld+1)
}

func (p *heldPane[K, A]) empty() {
	clear(p.held)
	clear(p.slots)
	p.held, p.records, p.bytes = p.held[:0], 0, 0
}
