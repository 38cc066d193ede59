package keyed

import (
	"iter"
	"reflect"
	"unsafe"

	"github.com/galestream/gale/internal/graph"
)

// A Value is a state that has one T for each key. Package state says what the methods of this and the other kinds do.
type Value[T any] struct{ Handle }

// NewValue declares a value.
func NewValue[T any](name string, options ...Option) Value[T] {
	d := declare(name, graph.ValueState)
	d.caching(typeOf[T]{}, d.holding(reflect.TypeFor[T](), options, asItIs))
	return Value[T]{Handle{d}}
}

// cacheOf returns a task's cache of the state.
func cacheOf(h Handle, t *Task) *cache { return t.partOf(h.hidden).(*cache) }

// Get returns key's value.
func (v Value[T]) Get(key Key) (T, bool) {
	t, c := key.Task, cacheOf(v.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	return getFrom[T](c, c.loadIfAny(key.Hash, key.Bytes()))
}

// Edit returns the address of key's value, which is good until the turn ends.
func (v Value[T]) Edit(key Key) *T {
	t, c := key.Task, cacheOf(v.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	return valueIn[T](c.edit(c.load(key.Hash, key.Bytes())))
}

// Set replaces key's value.
func (v Value[T]) Set(key Key, value T) {
	t, c := key.Task, cacheOf(v.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	setIn(c, c.overwrite(key.Hash, key.Bytes()), value)
}

// Take deletes key's value, and returns it.
func (v Value[T]) Take(key Key) T {
	t, c := key.Task, cacheOf(v.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	return takeFrom[T](c, c.loadIfAny(key.Hash, key.Bytes()))
}

// Delete deletes key's value.
func (v Value[T]) Delete(key Key) {
	t, c := key.Task, cacheOf(v.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	c.delete(key.Hash, key.Bytes())
}

// All yields a task's keys with their values.
func (v Value[T]) All(t *Task) iter.Seq2[Key, T] {
	c := cacheOf(v.Handle, t)
	return func(yield func(Key, T) bool) {
		value := new(T)
		c.eachValue(unsafe.Pointer(value), func(key Key) bool { return yield(key, *value) })
	}
}
