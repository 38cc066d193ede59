package state

import (
	"context"
	"iter"

	"github.com/galestream/gale/internal/keyed"
)

// A Value keeps one T for each key.
type Value[T any] struct {
	handle
	inner keyed.Value[T]
}

// NewValue makes the handle of a value. The name is what the state is stored under, within its component.
//
// T is stored whole, with its unexported fields, so it must have no function, channel or interface. Tag a field cbor:"-" to
// leave it out. The same goes for the types of lists, maps and tables.
func NewValue[T any](name string, options ...Option) *Value[T] {
	inner := keyed.NewValue[T](name, unwrap(options)...)
	return &Value[T]{inner.Handle, inner}
}

// Get returns key's value, or the zero T if it has none.
func (v *Value[T]) Get(key Key) T {
	value, _ := v.inner.Get(key.open())
	return value
}

// Lookup is [Value.Get], and also reports whether key has a value.
func (v *Value[T]) Lookup(key Key) (T, bool) { return v.inner.Get(key.open()) }

// Edit returns key's value for changing, until the component's method returns. A key that had none gets the zero T.
func (v *Value[T]) Edit(key Key) *T { return v.inner.Edit(key.open()) }

// Set replaces key's value, without reading it.
func (v *Value[T]) Set(key Key, value T) { v.inner.Set(key.open(), value) }

// Take deletes key's value, and returns it, or the zero T.
func (v *Value[T]) Take(key Key) T { return v.inner.Take(key.open()) }

// Delete deletes key's value, without reading it.
func (v *Value[T]) Delete(key Key) { v.inner.Delete(key.open()) }

// All yields the keys of ctx's task with their values, in no useful order. The loop may change any state. As with a Go map, a key
// that it deletes is not yielded afterwards, and one that it adds may or may not be.
func (v *Value[T]) All(ctx context.Context) iter.Seq2[Key, T] {
	all := v.inner.All(taskOf(ctx))
	return func(yield func(Key, T) bool) {
		all(func(key keyed.Key, value T) bool { return yield(Key(keyed.Hide(key)), value) })
	}
}
