package keyed

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/galestream/gale/internal/store"
)

// A find is an entry that a walk has come to.
type find[T any] struct {
	hash uint64
	id   []byte
	// cell is nil if the entry is not in the cache. Then stored is its value.
	cell   *cell[T]
	stored []byte
}

// items yields the entries of one key of a collection, in order of subkey. The loop's body may change the state.
func (c *cache[T]) items(key Key) iter.Seq[find[T]] {
	var unwritten []*cell[T]
	if g := c.groups[string(key.Bytes)]; g != nil {
		unwritten = slices.Clone(g.cells)
	}
	return c.merge(unwritten, c.task.store.ScanKey(store.Key{State: c.Name(), Hash: key.Hash, Key: key.Bytes}))
}

// entries yields all of the task's entries, in order of hash. The loop's body may change the state.
func (c *cache[T]) entries() iter.Seq[find[T]] {
	unwritten := slices.Clone(c.dirty)
	for _, e := range c.frozen {
		if c.isFrozen(e) {
			unwritten = append(unwritten, e)
		}
	}
	return c.merge(unwritten, c.task.store.Scan(store.Key{State: c.Name()}))
}

// merge yields the live entries among some unwritten cells and the store's entries. It adds nothing to the cache.
func (c *cache[T]) merge(unwritten []*cell[T], stored iter.Seq2[store.Entry, error]) iter.Seq[find[T]] {
	slices.SortFunc(unwritten, func(a, b *cell[T]) int { return c.compare(a, b.hash, b.idBytes()) })
	writes := c.writes
	return func(yield func(find[T]) bool) {
		visit := func(f find[T], isCurrent bool) bool {
			c.task.admit()
			return !c.resolve(&f, isCurrent && c.writes == writes) || yield(f)
		}
		for entry, err := range stored {
			c.task.must(c.Name(), err)
			if entry.Order != 0 {
				break // a timer's index follows its entries
			}
			f := find[T]{hash: entry.Hash, id: entry.Key.Key, stored: entry.Value}
			if c.groups != nil {
				f.id = itemID(entry.Key.Key, entry.Subkey)
			}
			for ; len(unwritten) > 0; unwritten = unwritten[1:] {
				order := c.compare(unwritten[0], f.hash, f.id)
				if order > 0 {
					break
				}
				if order < 0 && !visit(unwritten[0].find(), false) {
					return
				}
			}
			if !visit(f, true) {
				return
			}
		}
		for _, e := range unwritten {
			if !visit(e.find(), false) {
				return
			}
		}
	}
}

func itemID(key, subkey []byte) []byte {
	id := make([]byte, 0, len(key)+len(subkey)+idSuffix)
	return endID(append(append(id, key...), subkey...), key)
}

func (e *cell[T]) find() find[T] { return find[T]{hash: e.hash, id: e.idBytes()} }

// compare orders a cell and an entry as the store does.
func (c *cache[T]) compare(e *cell[T], hash uint64, id []byte) int {
	if e.hash != hash {
		return cmp.Compare(e.hash, hash)
	}
	ownKey, ownSubkey := c.split(e.idBytes())
	key, subkey := c.split(id)
	return cmp.Or(bytes.Compare(ownKey, key), bytes.Compare(ownSubkey, subkey))
}

// resolve completes f with the entry as it is now, and reports whether it is live. IsCurrent says that the store still has f.stored.
func (c *cache[T]) resolve(f *find[T], isCurrent bool) bool {
	f.cell = c.cells[string(f.id)]
	if f.cell != nil {
		return f.cell.isLive()
	}
	if isCurrent {
		return true
	}
	entry, isStored, err := c.task.store.Get(c.storeKey(f.hash, f.id))
	c.task.must(c.Name(), err)
	f.stored = entry.Value
	return isStored
}

// valueOf returns a find's value for the user. It is not ok if the entry has expired just now.
func (c *cache[T]) valueOf(f find[T]) (value T, ok bool) {
	if f.cell != nil {
		return c.read(f.cell)
	}
	decoded := new(T)
	c.task.must(c.Name(), c.codec.Decode(f.stored, decoded))
	if c.watcher != nil {
		c.watcher.reading(string(f.id), decoded)
	}
	return *decoded, true
}

func (c *cache[T]) keyOf(f find[T]) Key {
	key, _ := c.split(f.id)
	return Key{c.task, f.hash, key}
}

// keys yields to a user each key that has a live entry.
func (c *cache[T]) keys(yield func(Key) bool) {
	t := c.task
	t.enter()
	defer t.leave()
	t.admit()
	var last Key
	for f := range c.entries() {
		key := c.keyOf(f)
		if last.Task != nil && last.Hash == key.Hash && bytes.Equal(last.Bytes, key.Bytes) {
			continue
		}
		last = key
		if !t.outside(func() bool { return yield(key) }) {
			return
		}
	}
}

// clear deletes all of a key's items, for a user.
func (c *cache[T]) clear(key Key) {
	t := c.task
	t.enter()
	defer t.leave()
	t.admit()
	for f := range c.items(key) {
		c.remove(c.overwrite(f.hash, f.id))
	}
}
