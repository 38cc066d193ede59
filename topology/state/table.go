package state

import (
	"context"
	"iter"

	"github.com/galestream/gale/internal/keyed"
)

// A Table keeps a few named values for a whole component, such as a spout's offsets, or rules that are sent to all of a bolt's tasks.
//
// Each task starts with the whole table as it was at the last checkpoint, and from then on sees only its own changes. A checkpoint
// joins the tasks' changes. If several have changed one name since the one before, the lowest task wins. An entry stays until it
// is deleted. Names must be UTF-8, and all of a topology's tables together hold at most 1 MiB.
type Table[T any] struct {
	handle
	inner keyed.Table[T]
}

// NewTable makes the handle of a table. See [NewValue].
func NewTable[T any](name string, options ...Option) *Table[T] {
	inner := keyed.NewTable[T](name, unwrap(options)...)
	return &Table[T]{inner.Handle, inner}
}

// Get returns the value called name, or the zero T.
func (t *Table[T]) Get(ctx context.Context, name string) T {
	value, _ := t.inner.Get(taskOf(ctx), name)
	return value
}

// Lookup is [Table.Get], and also reports whether there is such a value.
func (t *Table[T]) Lookup(ctx context.Context, name string) (T, bool) {
	return t.inner.Get(taskOf(ctx), name)
}

// Set stores a copy of value under name.
func (t *Table[T]) Set(ctx context.Context, name string, value T) {
	t.inner.Set(taskOf(ctx), name, value)
}

// Delete deletes the value called name.
func (t *Table[T]) Delete(ctx context.Context, name string) { t.inner.Delete(taskOf(ctx), name) }

// All yields the values in order of name. The loop may change the table.
func (t *Table[T]) All(ctx context.Context) iter.Seq2[string, T] { return t.inner.All(taskOf(ctx)) }
