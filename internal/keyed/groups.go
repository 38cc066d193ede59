package keyed

import (
	"bytes"
	"encoding/binary"
)

const idSuffix = 4

// endID completes the id of a collection's item, which so far is its key and its subkey.
func endID(id, key []byte) []byte { return binary.LittleEndian.AppendUint32(id, uint32(len(key))) }

func splitItemID(id []byte) (key, subkey []byte) {
	end := len(id) - idSuffix
	keyLen := binary.LittleEndian.Uint32(id[end:])
	return id[:keyLen:keyLen], id[keyLen:end]
}

// groups link the cells of each key of a collection into a ring, in which the unwritten ones come first.
type groups struct {
	cells *slab
	// firsts has the first cell of each ring, by key.
	firsts index
}

// first returns the first of a key's cells, or nil.
func (g *groups) first(key []byte) *cell {
	_, first := g.seek(tagOf(key), key)
	return first
}

func (g *groups) seek(tag uint32, key []byte) (place uint32, first *cell) {
	for place, r := g.firsts.seek(tag, tag); r != 0; place, r = g.firsts.seek(tag, place+1) {
		first = g.cells.at(r)
		if own, _ := splitItemID(first.id()); bytes.Equal(own, key) {
			return place, first
		}
	}
	return 0, nil
}

// appendRing adds a key's cells to dst.
func (g *groups) appendRing(dst []*cell, key []byte) []*cell {
	first := g.first(key)
	if first == nil {
		return dst
	}
	dst = append(dst, first)
	for r := first.next; r != first.own; r = g.cells.at(r).next {
		dst = append(dst, g.cells.at(r))
	}
	return dst
}

// seekRingOf returns the first cell of e's key, or nil, and where in firsts that is.
func (g *groups) seekRingOf(e *cell) (tag, place uint32, first *cell) {
	key, _ := splitItemID(e.id())
	tag = tagOf(key)
	place, first = g.seek(tag, key)
	return tag, place, first
}

// add makes e the last of its key's cells.
func (g *groups) add(e *cell) {
	tag, _, first := g.seekRingOf(e)
	if first != nil {
		g.linkBefore(first, e)
		return
	}
	e.previous, e.next = e.own, e.own
	g.firsts.add(tag, e.own)
}

func (g *groups) remove(e *cell) {
	_, place, first := g.seekRingOf(e)
	if e.next == e.own {
		g.firsts.remove(place)
		return
	}
	if e == first {
		g.firsts.slots[place].ref = e.next
	}
	g.unlink(e)
}

func (g *groups) makeFirst(e *cell) {
	if e.next != e.own {
		place := g.moveBeforeFirst(e)
		g.firsts.slots[place].ref = e.own
	}
}

func (g *groups) makeLast(e *cell) {
	if e.next != e.own {
		place := g.moveBeforeFirst(e)
		g.firsts.slots[place].ref = e.next
	}
}

// moveBeforeFirst puts e between the last and the first of its key's other cells, and returns the ring's place in firsts.
func (g *groups) moveBeforeFirst(e *cell) (place uint32) {
	_, place, first := g.seekRingOf(e)
	if e != first {
		g.unlink(e)
		g.linkBefore(first, e)
	}
	return place
}

func (g *groups) linkBefore(next, e *cell) {
	e.previous, e.next = next.previous, next.own
	g.cells.at(e.previous).next = e.own
	next.previous = e.own
}

func (g *groups) unlink(e *cell) {
	g.cells.at(e.previous).next = e.next
	g.cells.at(e.next).previous = e.previous
}

// follow takes the refs that [slab.pack] has returned.
func (g *groups) follow(moved []ref) {
	g.firsts.follow(moved)
}
