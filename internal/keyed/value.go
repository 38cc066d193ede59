package keyed

import (
	"iter"

	"github.com/galestream/gale/internal/graph"
)

// A Value is a state that has one T for each key. Package state says what the methods of this and the other kinds do.
type Value[T any] struct{ Handle }

// NewValue declares a value.
func NewValue[T any](name string, options ...Option) Value[T] {
	d := declare(name, graph.ValueState)
	codec := holding[T](d, options, asItIs)
	d.open = func(t *Task) any { return newCache(t, d, codec).watched() }
	return Value[T]{Handle{d}}
}

// cacheOf returns a task's cache of a state.
func cacheOf[T any](h Handle, t *Task) *cache[T] { return t.partOf(h.hidden).(*cache[T]) }

// Get returns key's value.
func (v Value[T]) Get(key Key) (T, bool) {
	t, c := key.Task, cacheOf[T](v.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	return c.read(c.loadIfAny(key.Hash, key.Bytes))
}

// Edit returns the address of key's value, which is good until the turn ends.
func (v Value[T]) Edit(key Key) *T {
	t, c := key.Task, cacheOf[T](v.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	return c.edit(c.load(key.Hash, key.Bytes))
}

// Set replaces key's value.
func (v Value[T]) Set(key Key, value T) {
	t, c := key.Task, cacheOf[T](v.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	c.set(c.overwrite(key.Hash, key.Bytes), value)
}

// Take deletes key's value, and returns it.
func (v Value[T]) Take(key Key) T {
	t, c := key.Task, cacheOf[T](v.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	return c.remove(c.loadIfAny(key.Hash, key.Bytes))
}

// Delete deletes key's value.
func (v Value[T]) Delete(key Key) {
	t, c := key.Task, cacheOf[T](v.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	c.delete(key.Hash, key.Bytes)
}

// All yields a task's keys with their values.
func (v Value[T]) All(t *Task) iter.Seq2[Key, T] {
	c := cacheOf[T](v.Handle, t)
	return func(yield func(Key, T) bool) {
		t.enter()
		defer t.leave()
		t.admit()
		for f := range c.entries() {
			value, ok := c.valueOf(f)
			if ok && !t.outside(func() bool { return yield(c.keyOf(f), value) }) {
				return
			}
		}
	}
}
