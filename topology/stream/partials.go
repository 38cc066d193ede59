package stream

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/galestream/gale/topology/stream/internal/pack"
)

// A partial is the total of some records of one key, which are all in the same windows.
type partial[A any] struct {
	Total   A
	Records int64
	// SpanMillis is the time from the first of them to the last.
	SpanMillis int64
}

// An entry is a key with what a [pane] has for it.
type entry[K comparable, V any] struct {
	key   K
	value V
}

// A pane has the totals that a task holds for a span of event time, by key. It is a hash table with linear probing. Unlike
// a map, it hashes a new key only once, and can be emptied without freeing anything.
type pane[K comparable, V any] struct {
	// The pane is the event times from one until just before another.
	from, to int64
	// due is the watermark at which the task must be done with it.
	due int64
	// records counts those that were folded in, and bytes is about the memory that the totals refer to.
	records int64
	bytes   int

	entries []entry[K, V]
	// A slot is 0, or has a place in entries, from 1, in its low placeBits, and some of the key's hash in the rest. A key's search
	// starts at the slot that its hash's high bits give. Under half of the slots are in use.
	slots []uint32
	shift uint
}

const (
	placeBits  = 17
	placeMask  = 1<<placeBits - 1
	firstSlots = 16
)

func newPane[K comparable, V any]() *pane[K, V] {
	p := new(pane[K, V])
	p.makeSlots(firstSlots)
	return p
}

func (p *pane[K, V]) makeSlots(count int) {
	p.slots, p.shift = make([]uint32, count), uint(64-bits.TrailingZeros(uint(count)))
}

func slotTag(hash uint64) uint32 { return uint32(hash) &^ placeMask }

// find returns a key's entry, or nil.
func (p *pane[K, V]) find(key K, hash uint64) *entry[K, V] {
	slots, tag := p.slots, slotTag(hash)
	for place := int(hash >> (p.shift & 63)); slots[place] != 0; place = (place + 1) & (len(slots) - 1) {
		if slots[place]&^placeMask != tag {
			continue
		}
		if h := &p.entries[slots[place]&placeMask-1]; h.key == key {
			return h
		}
	}
	return nil
}

// add takes a copy of the entry of a key that p does not have, and returns the copy.
func (p *pane[K, V]) add(h *entry[K, V], hash uint64, keys *pack.KeyCodec[K]) *entry[K, V] {
	if 2*len(p.entries) >= len(p.slots) {
		p.makeSlots(2 * len(p.slots))
		for i := range p.entries {
			p.index(i, keys.Hash(&p.entries[i].key))
		}
	}
	p.index(len(p.entries), hash)
	p.entries = append(p.entries, *h)
	return &p.entries[len(p.entries)-1]
}

func (p *pane[K, V]) index(placeInEntries int, hash uint64) {
	place := int(hash >> p.shift)
	for p.slots[place] != 0 {
		place = (place + 1) & (len(p.slots) - 1)
	}
	p.slots[place] = slotTag(hash) | uint32(placeInEntries+1)
}

func (p *pane[K, V]) empty() {
	clear(p.entries)
	clear(p.slots)
	p.entries, p.records, p.bytes = p.entries[:0], 0, 0
}

// The most panes that one operator has in a task, in use and spare.
const (
	maxPanes      = 256
	maxSparePanes = 4
)

// A paneList has panes in order of time, which do not overlap.
type paneList[K comparable, V any] struct {
	all []*pane[K, V]
	// spare are empty panes, whose memory can be used again.
	spare []*pane[K, V]
}

// open returns the pane with those bounds. If there is none it adds one that is due then, or returns nil if it has no room.
func (l *paneList[K, V]) open(from, to, due int64) *pane[K, V] {
	place, exists := slices.BinarySearchFunc(l.all, from, func(p *pane[K, V], from int64) int { return cmp.Compare(p.from, from) })
	if exists {
		return l.all[place]
	}
	if len(l.all) == maxPanes {
		return nil
	}
	if len(l.spare) == 0 {
		l.spare = append(l.spare, newPane[K, V]())
	}
	p := l.spare[len(l.spare)-1]
	l.spare = slices.Delete(l.spare, len(l.spare)-1, len(l.spare))
	p.from, p.to, p.due = from, to, due
	l.all = slices.Insert(l.all, place, p)
	return p
}

// removeIf shows each pane to isDone, in order, and removes those for which that is true.
func (l *paneList[K, V]) removeIf(isDone func(*pane[K, V]) bool) {
	l.all = slices.DeleteFunc(l.all, func(p *pane[K, V]) bool {
		if !isDone(p) {
			return false
		}
		if len(l.spare) < maxSparePanes {
			p.empty()
			l.spare = append(l.spare, p)
		}
		return true
	})
}
