package keyed

import "hash/maphash"

// tagSeed differs in each process, so that nobody can choose keys that collide.
var tagSeed = maphash.MakeSeed()

// tagOf returns the hash by which an index knows some bytes. A key's routing hash would not do, since all of a task's
// keys may have the same one.
func tagOf(name []byte) uint32 { return uint32(maphash.Bytes(tagSeed, name)) }

// An index finds cells by tag. It is a hash table with linear probing, which has no pointers and grows without reading a cell.
type index struct {
	// slots has a length that is a power of two, and always has an empty one.
	slots []indexSlot
	used  int
}

// An indexSlot is empty if its ref is zero.
type indexSlot struct {
	tag uint32
	ref ref
}

const leastSlots = 8

func newIndex() index { return index{slots: make([]indexSlot, leastSlots)} }

func (x *index) mask() uint32 { return uint32(len(x.slots) - 1) }

// seek returns the first slot from a place on that has the tag, or else is empty. A search starts with the tag as its
// place, and goes on with the place after the one returned.
func (x *index) seek(tag, from uint32) (place uint32, found ref) {
	mask := x.mask()
	for place = from & mask; ; place = (place + 1) & mask {
		if s := x.slots[place]; s.tag == tag || s.ref == 0 {
			return place, s.ref
		}
	}
}

// placeOf returns the slot of a cell that is in x.
func (x *index) placeOf(tag uint32, r ref) uint32 {
	place, found := x.seek(tag, tag)
	for found != r {
		place, found = x.seek(tag, place+1)
	}
	return place
}

func (x *index) add(tag uint32, r ref) {
	x.used++
	if 4*x.used > 3*len(x.slots) {
		x.resize(2 * len(x.slots))
	}
	x.put(indexSlot{tag, r})
}

func (x *index) put(s indexSlot) {
	mask := x.mask()
	place := s.tag & mask
	for x.slots[place].ref != 0 {
		place = (place + 1) & mask
	}
	x.slots[place] = s
}

// remove empties a slot, and moves back each later one whose search would now stop at the gap.
func (x *index) remove(gap uint32) {
	mask := x.mask()
	for place := (gap + 1) & mask; x.slots[place].ref != 0; place = (place + 1) & mask {
		fromStart, fromGap := (place-x.slots[place].tag)&mask, (place-gap)&mask
		if fromStart >= fromGap {
			x.slots[gap] = x.slots[place]
			gap = place
		}
	}
	x.slots[gap] = indexSlot{}
	x.used--
}

func (x *index) resize(slots int) {
	old := x.slots
	x.slots = make([]indexSlot, slots)
	for _, s := range old {
		if s.ref != 0 {
			x.put(s)
		}
	}
}

// follow takes the refs that [slab.pack] has returned, and frees the room that x no longer needs.
func (x *index) follow(moved []ref) {
	for i := range x.slots {
		x.slots[i].ref = moved[x.slots[i].ref]
	}
	slots := leastSlots
	for slots < 2*x.used {
		slots *= 2
	}
	x.resize(slots)
}
