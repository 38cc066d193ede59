package keyed

import (
	"bytes"
	"cmp"
	"math"
	"time"
	"unsafe"

	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/store"
)

// pageEntries is how much of the index is read at once.
const pageEntries = 64

// timers are one task's timers of one name. The store has each twice: by key, like a value, and in an index by time.
//
// The first timer is therefore either the first of the cells, which are in a heap, or the first entry of the index whose
// key has no cell. So while all timers fit in memory, the index is not read.
type timers struct {
	*cache
	clock Clock
	// outlastsEnd is set for a [NewLastingTimer].
	outlastsEnd bool
	heap        alarms

	// Entries of the index before floor are deleted, or hidden by a cell, so no scan passes them again. If
	// isExhausted, all entries are.
	floor       position
	isExhausted bool
	// page is a part of the index from floor on, and isLastPage says that nothing follows it.
	page       []position
	isLastPage bool
}

// An alarm is the value of a timer's cell.
type alarm struct {
	at time.Time
	// order is that of at, and indexed that of the entry in the store's index. Each is 0 for none.
	order, indexed uint64
	// rank is the place in the heap, from 1, or 0.
	rank int
}

func alarmIn(e *cell) *alarm { return valueIn[alarm](e) }

// A position is a place in the index.
type position struct {
	order, hash uint64
	key         []byte
	// stored is the entry's value, if it was read from the index.
	stored []byte
}

func (p position) isBefore(q position) bool {
	if p.order != q.order {
		return p.order < q.order
	}
	return cmp.Or(cmp.Compare(p.hash, q.hash), bytes.Compare(p.key, q.key)) < 0
}

func positionOf(e *cell) position {
	return position{order: alarmIn(e).order, hash: e.hash, key: e.id()}
}

const signBit = 1 << 63

var earliest, latest = time.Unix(0, math.MinInt64+1), time.Unix(0, math.MaxInt64)

// orderOf returns a number above 0 that sorts as times do.
func orderOf(at time.Time) uint64 {
	const safeSeconds = math.MaxInt64/int64(time.Second) - 1
	switch seconds := at.Unix(); {
	case -safeSeconds < seconds && seconds < safeSeconds:
	case at.Before(earliest):
		at = earliest
	case at.After(latest):
		at = latest
	}
	return uint64(at.UnixNano()) ^ signBit
}

func timeOf(order uint64) time.Time { return time.Unix(0, int64(order^signBit)).UTC() }

func newTimers(t *Task, d *Declaration, clock Clock) *timers {
	times, _ := schema.For[time.Time]() // a time can be stored
	s := &timers{cache: newCache(t, d, typeOf[alarm]{}, alarmCodec{times}), clock: clock}
	s.follower, s.heap.cells, s.isExhausted = s, &s.cells, s.isWhole
	t.timers = append(t.timers, s)
	return s
}

func (s *timers) goesBy(clock Clock) bool {
	if clock == ByEnd {
		return s.clock == ByEventTime && !s.outlastsEnd
	}
	return s.clock == clock
}

func (s *timers) schedule(e *cell, at time.Time) {
	if e.isPresent && alarmIn(e).at.Equal(at) {
		return
	}
	s.touch(e)
	e.isPresent, alarmIn(e).at, alarmIn(e).order = true, at, orderOf(at)
	s.heap.remove(e)
	s.heap.add(e)
}

func (s *timers) cancel(e *cell) {
	if e == nil || !e.isPresent {
		return
	}
	s.touch(e)
	s.heap.remove(e)
	e.isPresent, alarmIn(e).order = false, 0
	s.noteVacant(e)
}

func (s *timers) loaded(e *cell) { s.heap.add(e) }

func (s *timers) follow(moved []ref) { s.heap.follow(moved) }

// writing brings the index up to date with e.
func (s *timers) writing(e *cell) {
	old, order := alarmIn(e).indexed, alarmIn(e).order
	entry := store.Entry{Key: s.storeKey(e.hash, e.id())}
	if old != 0 && old != order {
		entry.Order, entry.Deleted = old, true
		s.task.write(&entry, store.Unknown)
	}
	if e.isPresent && old != order {
		entry.Order, entry.Deleted, entry.Value = order, false, s.encode(s.cells.valueOf(e))
		s.task.write(&entry, store.Absent)
	} else if e.isPresent {
		entry.Order, entry.Value = order, s.encode(s.cells.valueOf(e)) // times beyond the range of orders differ only in this
		s.task.write(&entry, store.Unknown)
	}
	alarmIn(e).indexed = order
}

// dropping hands e over from the heap to the index.
func (s *timers) dropping(e *cell) {
	s.heap.remove(e)
	s.page, s.isLastPage = nil, false
	if own := positionOf(e); e.isPresent && (s.isExhausted || own.isBefore(s.floor)) {
		own.key = bytes.Clone(own.key)
		s.floor, s.isExhausted = own, false
	}
}

// firstOrder returns that of the timer which is due first, or 0.
func (s *timers) firstOrder() uint64 {
	if s.isIndexFirst() {
		return s.floor.order
	}
	return s.heap.firstOrder()
}

// isIndexFirst reports whether the first timer has no cell. It is then the entry at s.floor.
func (s *timers) isIndexFirst() bool {
	return !s.isExhausted && s.raiseFloor() && (s.heap.firstOrder() == 0 || s.floor.order < s.heap.firstOrder())
}

// raiseFloor moves s.floor to the first entry of the index whose key has no cell, and reports whether there is one.
func (s *timers) raiseFloor() bool {
	for !s.isExhausted {
		for ; len(s.page) > 0; s.page = s.page[1:] {
			s.floor = s.page[0]
			if s.lookUp(s.floor.key) == nil {
				return true
			}
		}
		if s.isLastPage {
			s.isExhausted = true
		} else {
			s.readPage()
		}
	}
	return false
}

func (s *timers) readPage() {
	s.page, s.isLastPage = make([]position, 0, pageEntries), true
	from := store.Key{State: s.Name(), Order: max(s.floor.order, 1), Hash: s.floor.hash, Key: s.floor.key}
	for entry, err := range s.task.store.Scan(from) {
		s.task.must(s.Name(), err)
		if len(s.page) == pageEntries {
			s.isLastPage = false
			return
		}
		s.page = append(s.page, position{entry.Order, entry.Hash, entry.Key.Key, entry.Value})
	}
}

// pop deletes the first timer, and describes it in f, whose key's memory it uses again.
func (s *timers) pop(f *Firing) {
	var e *cell
	if s.isIndexFirst() {
		// The index says all that the entry by key would.
		e = s.addStored(s.floor.hash, s.floor.key, s.floor.stored, 0)
	} else {
		e = s.heap.first()
	}
	s.cancel(e)
	f.Name, f.Hash, f.At = s.Name(), e.hash, alarmIn(e).at
	f.Key = append(f.Key[:0], e.id()...)
}

// alarmCodec stores an alarm as its time.
type alarmCodec struct{ times *schema.Codec[time.Time] }

func (c alarmCodec) AppendFrom(dst []byte, value unsafe.Pointer) ([]byte, error) {
	return c.times.Append(dst, &(*alarm)(value).at)
}

func (c alarmCodec) DecodeInto(data []byte, value unsafe.Pointer) error {
	a := (*alarm)(value)
	err := c.times.Decode(data, &a.at)
	a.order = orderOf(a.at)
	a.indexed = a.order
	return err
}

func (alarmCodec) MeasureAt(*schema.Ruler, unsafe.Pointer) (bytes, steps int) { return 0, 0 }
func (alarmCodec) IsFlat() bool                                               { return true }
func (alarmCodec) IsFixed() bool                                              { return true }
