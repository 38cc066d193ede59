package keyed

import (
	"iter"
	"reflect"
	"unsafe"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/schema"
)

// A List is a state that has a list of T for each key. Each item is an entry, whose subkey is a serial.
type List[T any] struct{ Handle }

// NewList declares a list.
func NewList[T any](name string, options ...Option) List[T] {
	d := declare(name, graph.ListState)
	d.caching(typeOf[T]{}, d.holding(reflect.TypeFor[T](), options, asItIs))
	return List[T]{Handle{d}}
}

// Append adds an item to key's list, without reading it.
func (l List[T]) Append(key Key, item T) {
	t, c := key.Task, cacheOf(l.Handle, key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	t.id = endID(t.appendSerial(append(t.id[:0], key.Bytes()...)), key.Bytes())
	setIn(c, c.add(key.Hash, t.id, tagOf(t.id)), item)
}

// All yields the items that key's list has when the loop begins.
func (l List[T]) All(key Key) iter.Seq[T] {
	c := cacheOf(l.Handle, key.Task)
	return func(yield func(T) bool) {
		item := new(T)
		c.eachItem(key, unsafe.Pointer(item), func([]byte) bool { return yield(*item) })
	}
}

// Take deletes key's list, and returns it.
func (l List[T]) Take(key Key) (items []T) {
	item := new(T)
	cacheOf(l.Handle, key.Task).clear(key, unsafe.Pointer(item), func() { items = append(items, *item) })
	return items
}

// Clear deletes key's list.
func (l List[T]) Clear(key Key) { cacheOf(l.Handle, key.Task).clear(key, nil, nil) }

// Keys yields a task's keys whose lists are not empty.
func (l List[T]) Keys(t *Task) iter.Seq[Key] { return cacheOf(l.Handle, t).keys }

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
	d.caching(typeOf[V]{}, d.holding(reflect.TypeFor[V](), options, subkeys.MapSchema))
	return Map[K, V]{Handle{d}, subkeys}
}

// id admits a user's call, and returns the id of a pair, which lasts until the next call.
func (m Map[K, V]) id(key Key, k K) []byte {
	t := key.Task
	t.admit()
	id, err := m.subkeys.Append(append(t.id[:0], key.Bytes()...), k)
	t.must(m.hidden.Name(), err)
	t.id = endID(id, key.Bytes())
	return t.id
}

// Get returns the value for k in key's map.
func (m Map[K, V]) Get(key Key, k K) (V, bool) {
	t, c := key.Task, cacheOf(m.Handle, key.Task)
	t.enter()
	defer t.leave()
	return getFrom[V](c, c.loadIfAny(key.Hash, m.id(key, k)))
}

// Edit returns the address of the value for k in key's map, which is good until the turn ends.
func (m Map[K, V]) Edit(key Key, k K) *V {
	t, c := key.Task, cacheOf(m.Handle, key.Task)
	t.enter()
	defer t.leave()
	return valueIn[V](c.edit(c.load(key.Hash, m.id(key, k))))
}

// Set replaces the value for k in key's map.
func (m Map[K, V]) Set(key Key, k K, value V) {
	t, c := key.Task, cacheOf(m.Handle, key.Task)
	t.enter()
	defer t.leave()
	setIn(c, c.overwrite(key.Hash, m.id(key, k)), value)
}

// Take deletes k from key's map, and returns its value.
func (m Map[K, V]) Take(key Key, k K) V {
	t, c := key.Task, cacheOf(m.Handle, key.Task)
	t.enter()
	defer t.leave()
	return takeFrom[V](c, c.loadIfAny(key.Hash, m.id(key, k)))
}

// Delete deletes k from key's map.
func (m Map[K, V]) Delete(key Key, k K) {
	t, c := key.Task, cacheOf(m.Handle, key.Task)
	t.enter()
	defer t.leave()
	c.delete(key.Hash, m.id(key, k))
}

// All yields the pairs of key's map.
func (m Map[K, V]) All(key Key) iter.Seq2[K, V] {
	c := cacheOf(m.Handle, key.Task)
	return func(yield func(K, V) bool) {
		value := new(V)
		c.eachItem(key, unsafe.Pointer(value), func(subkey []byte) bool {
			k, err := m.subkeys.Decode(subkey)
			if err != nil {
				c.failOutside(err)
			}
			return yield(k, *value)
		})
	}
}

// Clear deletes key's map.
func (m Map[K, V]) Clear(key Key) { cacheOf(m.Handle, key.Task).clear(key, nil, nil) }

// Keys yields a task's keys whose maps are not empty.
func (m Map[K, V]) Keys(t *Task) iter.Seq[Key] { return cacheOf(m.Handle, t).keys }
