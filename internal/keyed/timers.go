package keyed

import (
	"bytes"
	"cmp"
	"container/heap"
	"math"
	"time"

	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/store"
)

// pageEntries is how much of the index is read at once.
const pageEntries = 64

// timers are one task's timers of one name. The store has each twice: by key, like a value, and in an index by time.
//
// The first timer is therefore either the first of the unwritten cells, which are in a heap, or the first entry of the
// index whose key has no unwritten cell.
type timers struct {
	*cache[alarm]
	clock Clock
	heap  alarms

	// Entries of the index before floor are deleted, or hidden by an unwritten cell, so no scan passes them again. If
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

func positionOf(e *cell[alarm]) position {
	return position{order: e.value.order, hash: e.hash, key: e.idBytes()}
}

const signBit = 1 << 63

var earliest, latest = time.Unix(0, math.MinInt64+1), time.Unix(0, math.MaxInt64)

// orderOf returns a number above 0 that sorts as times do.
func orderOf(at time.Time) uint64 {
	switch {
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
	s := &timers{cache: newCache(t, d, alarmCodec{times}), clock: clock}
	s.beforeWrite, s.afterClean = s.writing, s.cleaned
	t.timers = append(t.timers, s)
	return s
}

func (s *timers) schedule(e *cell[alarm], at time.Time) {
	if e.isPresent && e.value.at.Equal(at) {
		return
	}
	s.touch(e)
	e.isPresent, e.value.at, e.value.order = true, at, orderOf(at)
	if e.value.rank == 0 {
		heap.Push(&s.heap, e)
	} else {
		heap.Fix(&s.heap, e.value.rank-1)
	}
}

func (s *timers) cancel(e *cell[alarm]) {
	if !e.isPresent {
		return
	}
	s.touch(e)
	s.leaveHeap(e)
	e.isPresent, e.value.order = false, 0
}

func (s *timers) leaveHeap(e *cell[alarm]) {
	if e.value.rank != 0 {
		heap.Remove(&s.heap, e.value.rank-1)
	}
}

// writing brings the index up to date with e.
func (s *timers) writing(e *cell[alarm]) {
	key := s.storeKey(e.hash, e.idBytes())
	if old := e.value.indexed; old != 0 && old != e.value.order {
		key.Order = old
		s.task.write(store.Entry{Key: key, Deleted: true})
	}
	if e.isPresent {
		key.Order = e.value.order
		s.task.write(store.Entry{Key: key, Value: s.encode(&e.value)})
	}
	e.value.indexed = e.value.order
}

// cleaned hands e over from the heap to the index.
func (s *timers) cleaned(e *cell[alarm]) {
	s.leaveHeap(e)
	s.page, s.isLastPage = nil, false
	if own := positionOf(e); e.isPresent && (s.isExhausted || own.isBefore(s.floor)) {
		s.floor, s.isExhausted = own, false
	}
}

func (s *timers) first() (position, bool) {
	indexed, isIndexed := s.firstIndexed()
	if len(s.heap) == 0 {
		return indexed, isIndexed
	}
	if unwritten := positionOf(s.heap[0]); !isIndexed || unwritten.isBefore(indexed) {
		return unwritten, true
	}
	return indexed, true
}

func (s *timers) firstIndexed() (position, bool) {
	for !s.isExhausted {
		for ; len(s.page) > 0; s.page = s.page[1:] {
			s.floor = s.page[0]
			if e := s.cells[string(s.floor.key)]; e == nil || e.epoch == 0 {
				return s.floor, true
			}
		}
		if s.isLastPage {
			s.isExhausted = true
		} else {
			s.readPage()
		}
	}
	return position{}, false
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

// pop deletes the timer that [timers.first] has just returned.
func (s *timers) pop(first position) Firing {
	e := s.cells[string(first.key)]
	if e == nil {
		// The index says all that the entry by key would.
		e = s.add(first.hash, first.key)
		s.task.must(s.Name(), s.codec.Decode(first.stored, &e.value))
		e.isPresent, e.mayBeStored = true, true
	}
	s.cancel(e)
	return Firing{Name: s.Name(), Hash: e.hash, Key: e.idBytes(), At: e.value.at}
}

// alarmCodec stores an alarm as its time.
type alarmCodec struct{ times *schema.Codec[time.Time] }

func (c alarmCodec) Append(dst []byte, a *alarm) ([]byte, error) { return c.times.Append(dst, &a.at) }

func (c alarmCodec) Decode(data []byte, a *alarm) error {
	err := c.times.Decode(data, &a.at)
	a.order = orderOf(a.at)
	a.indexed = a.order
	return err
}

// Measure counts the alarm's place in the heap.
func (alarmCodec) Measure(*alarm) (bytes, steps int) { return 8, 0 }
func (alarmCodec) IsFlat() bool                      { return true }
func (alarmCodec) IsFixed() bool                     { return true }

// alarms is a [heap.Interface].
type alarms []*cell[alarm]

func (h *alarms) Len() int           { return len(*h) }
func (h *alarms) Less(i, j int) bool { return positionOf((*h)[i]).isBefore(positionOf((*h)[j])) }

func (h *alarms) Swap(i, j int) {
	cells := *h
	cells[i], cells[j] = cells[j], cells[i]
	cells[i].value.rank, cells[j].value.rank = i+1, j+1
}

func (h *alarms) Push(added any) {
	e := added.(*cell[alarm])
	*h = append(*h, e)
	e.value.rank = len(*h)
}

func (h *alarms) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	e.value.rank = 0
	*h = fillGap(*h, int32(last))
	return e
}
