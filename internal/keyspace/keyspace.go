// Package keyspace says which of a bolt's tasks owns a key. The 64-bit hashes are cut into as many contiguous ranges as
// there are tasks, in order. The rule is a stored format: it is the same in every process and release.
package keyspace

import (
	"math"
	"math/bits"
)

// Owner returns the place, from 0, of the task that owns a hash among that many tasks.
func Owner(hash uint64, tasks int) int {
	place, _ := bits.Mul64(hash, uint64(tasks))
	return int(place)
}

// SecondOwner returns the other task to which a partial-key grouping may send a hash. It differs from [Owner], unless
// there is only one task.
func SecondOwner(hash uint64, tasks int) int {
	first, unusedBits := bits.Mul64(hash, uint64(tasks))
	return (int(first) + 1 + Owner(unusedBits, tasks-1)) % tasks
}

// A Range is the hashes from First to Last, both included.
type Range struct{ First, Last uint64 }

// RangeOf returns the hashes whose [Owner] is place.
func RangeOf(place, tasks int) Range {
	if place == tasks-1 {
		return Range{firstOf(place, tasks), math.MaxUint64}
	}
	return Range{firstOf(place, tasks), firstOf(place+1, tasks) - 1}
}

// firstOf is place × 2⁶⁴ ÷ tasks, rounded up.
func firstOf(place, tasks int) uint64 {
	first, remainder := bits.Div64(uint64(place), 0, uint64(tasks))
	if remainder > 0 {
		first++
	}
	return first
}
