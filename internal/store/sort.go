package store

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/galestream/gale/internal/store/table"
)

const (
	digitBits = 8
	// fewSlots is how many are sorted faster by comparing them.
	fewSlots = 24
)

// compare orders slots by key, and those of one key from the newest.
func (b *buffer) compare(x, y slot) int {
	if x.order != y.order {
		return cmp.Compare(x.order, y.order)
	}
	if x.hash != y.hash {
		return cmp.Compare(x.hash, y.hash)
	}
	var ex, ey Entry
	b.decode(x, &ex)
	b.decode(y, &ey)
	return cmp.Or(table.Compare(&ex.Key, &ey.Key), cmp.Compare(y.chunk, x.chunk), cmp.Compare(y.offset, x.offset))
}

// sort returns a sorted copy of slots. It is a radix sort, which even hashes bring to an end in two or three passes.
func (b *buffer) sort(slots []slot) []slot {
	sorted := make([]slot, len(slots))
	s := sorter{buffer: b}
	s.sortInto(sorted, slots)
	return sorted
}

type sorter struct {
	*buffer
	spare []slot
}

// sortInto has done with from before it uses s.spare, so the two may be the same.
func (s *sorter) sortInto(sorted, from []slot) {
	d, differ := firstDigit(from)
	if !differ {
		copy(sorted, from)
		slices.SortFunc(sorted, s.compare)
		return
	}
	start := 0
	for _, end := range d.distribute(sorted, from) {
		if bucket := sorted[start:end]; len(bucket) > fewSlots {
			s.spare = append(s.spare[:0], bucket...)
			s.sortInto(bucket, s.spare)
		} else {
			s.sortFew(bucket)
		}
		start = end
	}
}

// sortFew is an insertion sort, which mostly needs no call to compare.
func (s *sorter) sortFew(slots []slot) {
	for i := 1; i < len(slots); i++ {
		next, place := slots[i], i
		for ; place > 0; place-- {
			before := slots[place-1]
			if before.order == next.order && before.hash < next.hash || s.compare(before, next) < 0 {
				break
			}
			slots[place] = before
		}
		slots[place] = next
	}
}

// A digit is some bits of a slot's order, or of its hash.
type digit struct {
	isOfOrder bool
	least     uint64
	shift     int
}

// firstDigit returns the most significant one in which slots differ, if they differ in order or hash at all.
func firstDigit(slots []slot) (d digit, differ bool) {
	if len(slots) == 0 {
		return digit{}, false
	}
	least, most := slots[0], slots[0]
	for _, s := range slots {
		least.order, most.order = min(least.order, s.order), max(most.order, s.order)
		least.hash, most.hash = min(least.hash, s.hash), max(most.hash, s.hash)
	}
	if least.order != most.order {
		return digit{true, least.order, max(bits.Len64(most.order-least.order)-digitBits, 0)}, true
	}
	return digit{false, least.hash, max(bits.Len64(most.hash-least.hash)-digitBits, 0)}, least.hash != most.hash
}

func (d digit) of(s slot) uint8 {
	if d.isOfOrder {
		return uint8((s.order - d.least) >> d.shift)
	}
	return uint8((s.hash - d.least) >> d.shift)
}

// distribute copies slots in order of their digits, and returns where those of each digit end.
func (d digit) distribute(to, from []slot) (places [1 << digitBits]int) {
	for _, s := range from {
		places[d.of(s)]++
	}
	start := 0
	for i, count := range places {
		places[i] = start
		start += count
	}
	for _, s := range from {
		place := &places[d.of(s)]
		to[*place] = s
		*place++
	}
	return places
}
