package sink

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
)

// A Batch is rows that a checkpoint has committed. It is safe for concurrent use until Write returns.
type Batch[T any] struct {
	// Writer names the series of batches that this one belongs to. It has at most 100 of the characters a-z, 0-9 and "-".
	// No other sink, task or running topology shares it, and it is new after a fresh start or a return to a savepoint.
	Writer string
	// Number is positive, and higher than that of the writer's earlier batches. There are gaps.
	Number int64

	length int
	rows   iter.Seq[T]

	mu      sync.Mutex
	refused map[int]error
}

// NewBatch makes a batch for the test of a sink.
func NewBatch[T any](writer string, number int64, rows ...T) *Batch[T] {
	return &Batch[T]{Writer: writer, Number: number, length: len(rows), rows: slices.Values(rows)}
}

// Len returns the number of rows, which Gale never lets be 0.
func (b *Batch[T]) Len() int { return b.length }

// Rows yields the rows in order, with their places from 0. It may be used any number of times.
func (b *Batch[T]) Rows() iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		place := 0
		for row := range b.rows {
			if !yield(place, row) {
				return
			}
			place++
		}
	}
}

// Refuse says that the store will never take the row at that place, as when it breaks a constraint. An outage is no
// refusal. Write should refuse all such rows that it can find, store nothing, and return; its result then does not matter.
//
// The rows go to the bolt's FailuresTo, and Write is called again without them. With no such stream, the batch is tried for ever.
func (b *Batch[T]) Refuse(place int, cause error) {
	if place < 0 || place >= b.length || cause == nil {
		panic(fmt.Sprintf("Refuse needs a cause and a place from 0 to %d, and got %v and %d", b.length-1, cause, place))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refused == nil {
		b.refused = map[int]error{}
	}
	b.refused[place] = cause
}

// Refused returns the causes that [Batch.Refuse] was given, by place.
func (b *Batch[T]) Refused() map[int]error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.refused)
}
