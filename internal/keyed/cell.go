package keyed

import (
	"math/bits"
	"unsafe"
)

// A ref is the number of a cell in its slab, from 1. Zero is none. Unlike a pointer, it gives the garbage collector no work.
type ref uint32

// shortID is the longest id that is kept within its cell.
const shortID = 34

// A cell is one entry of a state: a key's value or timer, or one item of its list or map. Its value follows it, as in a [typedCell].
type cell struct {
	// epoch is the task's if the cell is dirty, an earlier one if it is frozen, and 0 if it is written.
	epoch uint32
	// turn is the last in which the user was given the value's address.
	turn  uint32
	idLen uint32
	// patience is how many edits may pass before the value is measured again.
	patience uint16
	// isPresent is false for an entry that does not exist, or has been deleted.
	isPresent bool
	// mayBeStored is false if the store is known to lack the entry, so that deleting it needs no tombstone.
	mayBeStored bool
	isRecent    bool
	// mayBeMismeasured is set if an edit has passed without measuring.
	mayBeMismeasured bool
	short            [shortID]byte
	// size is the memory that has been counted.
	size int32
	// own is zero while the cell is free. Then next is the next free one.
	own ref
	// previous and next are neighbours in a collection's [groups], or among timers of one time in [alarms].
	previous, next ref
	// writtenIn is the task's period in which it last wrote the cell, or 0.
	writtenIn uint32
	// listedIn is the epoch in whose list of dirty cells its ref is. That stays so while the cell is free.
	listedIn uint32
	// tag is the id's, in the index.
	tag     uint32
	hash    uint64
	expires int64
	// long is nil if the id is in short.
	long *byte
}

// id returns e's key. In a collection the subkey follows, and then the key's length in idSuffix bytes. The bytes are e's
// own, and change once e has been dropped.
func (e *cell) id() []byte {
	if e.long != nil {
		return unsafe.Slice(e.long, e.idLen)
	}
	return e.short[:e.idLen]
}

func (e *cell) setID(id []byte) {
	e.idLen = uint32(len(id))
	if len(id) > shortID {
		e.long = unsafe.SliceData(make([]byte, len(id)))
	}
	copy(e.id(), id)
}

// chunkBytes bounds a slab's chunks, unless a single cell is larger.
const chunkBytes = 16 << 10

// A slab holds cells in chunks, so that adding one seldom allocates, and none moves.
type slab struct {
	values valueType
	// chunks has the first cell of each.
	chunks []unsafe.Pointer
	// cellBytes is the size of a cell with its value, and valueAt where in that the value is.
	cellBytes, valueAt uintptr
	// shift is the logarithm of the cells in a chunk.
	shift uint
	// last is the highest ref that has been given out, and free the first of those that were given back.
	last, free ref
	used       int
}

func newSlab(values valueType) slab {
	cellBytes, valueAt := values.layout()
	fitting := max(chunkBytes/cellBytes, 1)
	return slab{values: values, cellBytes: cellBytes, valueAt: valueAt, shift: uint(bits.Len(uint(fitting)) - 1)}
}

func (s *slab) at(r ref) *cell {
	place := uintptr(r - 1)
	return (*cell)(unsafe.Add(s.chunks[place>>s.shift], place&(1<<s.shift-1)*s.cellBytes))
}

func (s *slab) valueOf(e *cell) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(e), s.valueAt) }

// take returns a cell that is zero, but for its ref and listedIn.
func (s *slab) take() *cell {
	s.used++
	if r := s.free; r != 0 {
		e := s.at(r)
		s.free = e.next
		e.own, e.next = r, 0
		return e
	}
	if int(s.last) == len(s.chunks)<<s.shift {
		s.chunks = append(s.chunks, s.values.newCells(1<<s.shift))
	}
	s.last++
	e := s.at(s.last)
	e.own = s.last
	return e
}

func (s *slab) giveBack(e *cell) {
	r := e.own
	*e = cell{next: s.free, listedIn: e.listedIn}
	s.values.zero(s.valueOf(e))
	s.free = r
	s.used--
}

// isSparse reports whether over half of s is free, and that is more than a few chunks.
func (s *slab) isSparse() bool {
	free := int(s.last) - s.used
	return free > s.used && free > 2<<s.shift
}

// pack moves the cells into as few chunks as will hold them. It returns their new refs, by their old ones.
func (s *slab) pack() []ref {
	packed, moved := newSlab(s.values), make([]ref, s.last+1)
	for r := ref(1); r <= s.last; r++ {
		if from := s.at(r); from.own != 0 {
			to := packed.take()
			moved[r] = to.own
			*to = *from
			to.own = moved[r]
			s.values.assign(s.valueOf(to), s.valueOf(from))
		}
	}
	for r := ref(1); r <= packed.last; r++ {
		e := packed.at(r)
		e.previous, e.next = moved[e.previous], moved[e.next]
	}
	*s = packed
	return moved
}
