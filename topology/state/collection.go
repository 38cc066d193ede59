package state

import (
	"context"
	"iter"

	"github.com/galestream/gale/internal/keyed"
)

// A List keeps a list of T for each key. Its items are stored one by one, so it may be larger than memory.
type List[T any] struct {
	handle
	inner keyed.List[T]
}

// NewList makes the handle of a list. See [NewValue].
func NewList[T any](name string, options ...Option) *List[T] {
	inner := keyed.NewList[T](name, unwrap(options)...)
	return &List[T]{inner.Handle, inner}
}

// Append adds items to the end of key's list, without reading it.
func (l *List[T]) Append(key Key, items ...T) {
	for _, item := range items {
		l.inner.Append(key.open(), item)
	}
}

// All yields key's items, the oldest first. It does not yield those that the loop appends.
func (l *List[T]) All(key Key) iter.Seq[T] { return l.inner.All(key.open()) }

// Take deletes key's items, and returns them. For a list that may not fit in memory, use [List.All] and [List.Clear].
func (l *List[T]) Take(key Key) []T { return l.inner.Take(key.open()) }

// Clear deletes key's items.
func (l *List[T]) Clear(key Key) { l.inner.Clear(key.open()) }

// Keys yields the keys of ctx's task that have items. See [Value.All].
func (l *List[T]) Keys(ctx context.Context) iter.Seq[Key] { return keys(l.inner.Keys(taskOf(ctx))) }

// A Map keeps a map from K to V for each key. Its pairs are read and stored one by one, so it may be larger than memory.
type Map[K comparable, V any] struct {
	handle
	inner keyed.Map[K, V]
}

// NewMap makes the handle of a map. See [NewValue].
//
// K is a [time.Time], which stands for its instant, or is made of strings, integers, booleans and types with their own binary
// form, alone or in structs and arrays. It can never change, not even by an added field.
func NewMap[K comparable, V any](name string, options ...Option) *Map[K, V] {
	inner := keyed.NewMap[K, V](name, unwrap(options)...)
	return &Map[K, V]{inner.Handle, inner}
}

// Get returns the value for k in key's map, or the zero V.
func (m *Map[K, V]) Get(key Key, k K) V {
	value, _ := m.inner.Get(key.open(), k)
	return value
}

// Lookup is [Map.Get], and also reports whether the map has k.
func (m *Map[K, V]) Lookup(key Key, k K) (V, bool) { return m.inner.Get(key.open(), k) }

// Edit returns the value for k in key's map for changing, until the component's method returns. A new k gets the zero V.
func (m *Map[K, V]) Edit(key Key, k K) *V { return m.inner.Edit(key.open(), k) }

// Set replaces the value for k in key's map, without reading it.
func (m *Map[K, V]) Set(key Key, k K, value V) { m.inner.Set(key.open(), k, value) }

// Take deletes k from key's map, and returns its value, or the zero V.
func (m *Map[K, V]) Take(key Key, k K) V { return m.inner.Take(key.open(), k) }

// Delete deletes k from key's map, without reading it.
func (m *Map[K, V]) Delete(key Key, k K) { m.inner.Delete(key.open(), k) }

// All yields the pairs of key's map. Strings, integers and times come in ascending order. The loop may change the map, as with a Go map.
func (m *Map[K, V]) All(key Key) iter.Seq2[K, V] { return m.inner.All(key.open()) }

// Clear deletes all pairs of key's map.
func (m *Map[K, V]) Clear(key Key) { m.inner.Clear(key.open()) }

// Keys yields the keys of ctx's task whose maps have pairs. See [Value.All].
func (m *Map[K, V]) Keys(ctx context.Context) iter.Seq[Key] { return keys(m.inner.Keys(taskOf(ctx))) }
