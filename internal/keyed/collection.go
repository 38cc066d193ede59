package keyed

import (
	"bytes"
	"iter"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/schema"
)

// A List is a state that has a list of T for each key. Each item is an entry, whose subkey is a serial.
type List[T any] struct{ Handle }

// NewList declares a list.
func NewList[T any](name string, options ...Option) List[T] {
	d := declare(name, graph.ListState)
	codec := holding[T](d, options, asItIs)
	d.open = func(t *Task) any { return newCache(t, d, codec).watched() }
	return List[T]{Handle{d}}
}

// Append adds an item to key's list, without reading it.
func (l List[T]) Append(key Key, item T) {
	t, c := key.Task, cacheOf[T](l.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	t.id = endID(t.appendSerial(append(t.id[:0], key.Bytes...)), key.Bytes)
	c.set(c.add(key.Hash, t.id), item)
}

// All yields the items that key's list has when the loop begins.
func (l List[T]) All(key Key) iter.Seq[T] {
	t, c := key.Task, cacheOf[T](l.Handle, key.Task)
	return func(yield func(T) bool) {
		t.enter()
		defer t.leave()
		t.admit()
		end := t.appendSerial(nil)
		for f := range c.items(key) {
			if _, serial := c.split(f.id); bytes.Compare(serial, end) > 0 {
				return
			}
			item, ok := c.valueOf(f)
			if ok && !t.outside(func() bool { return yield(item) }) {
				return
			}
		}
	}
}

// Take deletes key's list, and returns it.
func (l List[T]) Take(key Key) (items []T) {
	t, c := key.Task, cacheOf[T](l.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	for f := range c.items(key) {
		if item, ok := c.valueOf(f); ok {
			items = append(items, item)
		}
		c.delete(f.hash, f.id)
	}
	return items
}

// Clear deletes key's list.
func (l List[T]) Clear(key Key) { cacheOf[T](l.Handle, key.Task).clear(key) }

// Keys yields a task's keys whose lists are not empty.
func (l List[T]) Keys(t *Task) iter.Seq[Key] { return cacheOf[T](l.Handle, t).keys }

// A Map is a state that has a map from K to V for each key. Each pair is an entry, whose subkey is its K.
type Map[K comparable, V any] struct {
	Handle
	subkeys *schema.KeyCodec[K]
}

// NewMap declares a map.
func NewMap[K comparable, V any](name string, options ...Option) Map[K, V] {
	d := declare(name, graph.MapState)
	subkeys, err := schema.ForKey[K]()
	if err != nil {
		d.refuse(err)
		return Map[K, V]{Handle: Handle{d}}
	}
	codec := holding[V](d, options, subkeys.MapSchema)
	d.open = func(t *Task) any { return newCache(t, d, codec).watched() }
	return Map[K, V]{Handle{d}, subkeys}
}

// id admits a user's call, and returns the id of a pair, which lasts until the next call.
func (m Map[K, V]) id(key Key, k K) []byte {
	t := key.Task
	t.admit()
	id, err := m.subkeys.Append(append(t.id[:0], key.Bytes...), k)
	t.must(m.hidden.Name(), err)
	t.id = endID(id, key.Bytes)
	return t.id
}

// Get returns the value for k in key's map.
func (m Map[K, V]) Get(key Key, k K) (V, bool) {
	t, c := key.Task, cacheOf[V](m.Handle, key.Task)
	t.enter()
	defer t.leave()
	return c.read(c.loadIfAny(key.Hash, m.id(key, k)))
}

// Edit returns the address of the value for k in key's map, which is good until the turn ends.
func (m Map[K, V]) Edit(key Key, k K) *V {
	t, c := key.Task, cacheOf[V](m.Handle, key.Task)
	t.enter()
	defer t.leave()
	return c.edit(c.load(key.Hash, m.id(key, k)))
}

// Set replaces the value for k in key's map.
func (m Map[K, V]) Set(key Key, k K, value V) {
	t, c := key.Task, cacheOf[V](m.Handle, key.Task)
	t.enter()
	defer t.leave()
	c.set(c.overwrite(key.Hash, m.id(key, k)), value)
}

// Take deletes k from key's map, and returns its value.
func (m Map[K, V]) Take(key Key, k K) V {
	t, c := key.Task, cacheOf[V](m.Handle, key.Task)
	t.enter()
	defer t.leave()
	return c.remove(c.loadIfAny(key.Hash, m.id(key, k)))
}

// Delete deletes k from key's map.
func (m Map[K, V]) Delete(key Key, k K) {
	t, c := key.Task, cacheOf[V](m.Handle, key.Task)
	t.enter()
	defer t.leave()
	c.delete(key.Hash, m.id(key, k))
}

// All yields the pairs of key's map.
func (m Map[K, V]) All(key Key) iter.Seq2[K, V] {
	t, c := key.Task, cacheOf[V](m.Handle, key.Task)
	return func(yield func(K, V) bool) {
		t.enter()
		defer t.leave()
		t.admit()
		for f := range c.items(key) {
			_, subkey := c.split(f.id)
			k, err := m.subkeys.Decode(subkey)
			t.must(c.Name(), err)
			value, ok := c.valueOf(f)
			if ok && !t.outside(func() bool { return yield(k, value) }) {
				return
			}
		}
	}
}

// Clear deletes key's map.
func (m Map[K, V]) Clear(key Key) { cacheOf[V](m.Handle, key.Task).clear(key) }

// Keys yields a task's keys whose maps are not empty.
func (m Map[K, V]) Keys(t *Task) iter.Seq[Key] { return cacheOf[V](m.Handle, t).keys }
