package stream

import (
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/topology/window"
)

// A Result is one key's total, of a window or so far. On a timed stream, its event time is its window's last millisecond,
// or without such a window that of the record which caused it.
type Result[K comparable, V any] struct {
	Key   K
	Value V
	// Start and End are in UTC. They are zero for a running total, and for a window by count.
	Start, End time.Time
	// Timing tells early results and corrections from the usual ones, if the window has asked for them.
	Timing window.Timing
}

// String gives the window, if there is one, the key and the value.
func (r Result[K, V]) String() string {
	if r.End.IsZero() {
		return fmt.Sprintf("%v %+v", r.Key, r.Value)
	}
	return fmt.Sprintf("%s/%s %v %+v", r.Start.Format(time.RFC3339Nano), r.End.Format(time.RFC3339Nano), r.Key, r.Value)
}

// Running is given to [Count], [Sum] and the other totals in place of a window. The total then never ends, and is
// emitted after every record.
func Running() window.Spec { return window.Spec{} }

// Count counts each key's records, in windows or [Running]. Windows go by event time if the stream is timed, and otherwise
// by the clock. The same holds for the other totals.
func Count[K comparable, T any](in *Keyed[K, T], id string, over window.Spec) *Stream[Result[K, int64]] {
	return aggregate(in, id, callSite(), over, numberFold(func(total *int64, _ *T) { *total++ }))
}

// A Number is what [Sum] can add up.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Sum adds up an amount of each record. The order of the additions is not fixed, so keep money in integers.
func Sum[K comparable, T any, N Number](in *Keyed[K, T], id string, over window.Spec, amountOf func(T) N) *Stream[Result[K, N]] {
	out := aggregate(in, id, callSite(), over, numberFold(func(total *N, record *T) { *total += amountOf(*record) }))
	out.node.needFunction(amountOf == nil)
	return out
}

func numberFold[T any, N Number](add func(total *N, record *T)) fold[T, N, N] {
	return fold[T, N, N]{
		add:      add,
		merge:    func(total *N, other N) { *total += other },
		finish:   func(total N) N { return total },
		isSmall:  true,
		isAtomic: true,
	}
}

// Aggregate folds each key's records into a total of your own, which starts as the zero A.
//
// Merge folds one total into another. Sessions need it, and it makes other windows faster. Give it only if the result does
// not depend on the records' order, and nil otherwise.
func Aggregate[K comparable, T, A any](
	in *Keyed[K, T], id string, over window.Spec, add func(total *A, record T), merge func(total *A, other A),
) *Stream[Result[K, A]] {
	out := aggregate(in, id, callSite(), over, fold[T, A, A]{
		add:    func(total *A, record *T) { add(total, *record) },
		merge:  merge,
		finish: func(total A) A { return total },
	})
	out.node.needFunction(add == nil)
	return out
}

// TopN keeps each key's n first records, in the order of compare, which is as for [slices.SortFunc]. Which of two equal
// records is kept is not fixed, so have compare break ties.
func TopN[K comparable, T any](in *Keyed[K, T], id string, over window.Spec, n int, compare func(a, b T) int) *Stream[Result[K, []T]] {
	// It makes all its comparisons before it changes anything.
	add := func(top *[]T, record T) {
		if len(*top) == 0 {
			compare(record, record) // if it panics on this record, it would otherwise do so on each that follows
		}
		if len(*top) == n && compare(record, (*top)[n-1]) >= 0 {
			return
		}
		place, _ := slices.BinarySearchFunc(*top, record, compare)
		*top = slices.Insert((*top)[:min(len(*top), n-1)], place, record)
	}
	out := aggregate(in, id, callSite(), over, fold[T, []T, []T]{
		add: func(top *[]T, record *T) { add(top, *record) },
		merge: func(top *[]T, other []T) {
			for _, record := range other {
				add(top, record)
			}
		},
		finish:   func(top []T) []T { return top },
		isAtomic: true,
	})
	out.node.needFunction(compare == nil)
	if n < 1 {
		out.node.problem("keeps the top %d, which must be at least 1", n)
	}
	return out
}
