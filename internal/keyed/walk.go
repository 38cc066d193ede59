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
	name
	// cell is nil if the entry is not in the cache. Then stored is its value.
	cell   *cell[T]
	stored []byte
}

// A name is a copy of what identifies a cell. A walk holds these, since cells are moved and used again meanwhile.
type name struct {
	hash uint64
	id   []byte
}

// names gathers those of cells, with few allocations.
type names struct {
	all []name
	ids []byte
}

// firstNames is how many there is room for at first.
const firstNames = 4

func (n *names) add(hash uint64, id []byte) {
	if len(id) > cap(n.ids)-len(n.ids) {
		n.ids = make([]byte, 0, max(len(id), min(max(2*cap(n.ids), firstNames*len(id)), chunkBytes)))
	}
	if n.all == nil {
		n.all = make([]name, 0, firstNames)
	}
	n.ids = append(n.ids, id...)
	n.all = append(n.all, name{hash, slices.Clip(n.ids[len(n.ids)-len(id):])})
}

// fewItems is how many of a key's written cells are worth sorting to spare a scan of the store. A loop may want only the first.
const fewItems = 128

// items yields the entries of one key of a collection, in order of subkey. The loop's body may change the state.
func (c *cache[T]) items(key Key) iter.Seq[find[T]] {
	var cached names
	hasAll, written := c.isWhole, 0
	first := c.groups.first(key.Bytes)
	for e := first; e != nil; {
		if e.epoch == 0 {
			written++
		}
		if written > fewItems || written > 0 && !hasAll {
			hasAll = false
			break
		}
		cached.add(e.hash, e.id())
		if e.next == first.own {
			break
		}
		e = c.cells.at(e.next)
	}
	if hasAll {
		return c.merge(cached.all, nil)
	}
	return c.merge(cached.all, c.task.store.ScanKey(store.Key{State: c.Name(), Hash: key.Hash, Key: key.Bytes}))
}

// entries yields all of the task's entries, in order of hash. The loop's body may change the state.
func (c *cache[T]) entries() iter.Seq[find[T]] {
	unwritten := names{all: make([]name, 0, c.unwritten)}
	for _, r := range c.dirty {
		e := c.cells.at(r)
		unwritten.add(e.hash, e.id())
	}
	for _, r := range c.frozen {
		if e := c.cells.at(r); c.isFrozen(e) {
			unwritten.add(e.hash, e.id())
		}
	}
	return c.merge(unwritten.all, c.task.store.Scan(store.Key{State: c.Name()}))
}

// merge yields the live entries among some cells and the store's entries, which may be nil. It adds nothing to the cache.
func (c *cache[T]) merge(cached []name, stored iter.Seq2[store.Entry, error]) iter.Seq[find[T]] {
	slices.SortFunc(cached, c.compare)
	writes := c.writes
	if stored == nil {
		return func(yield func(find[T]) bool) { c.visitAll(cached, yield) }
	}
	return func(yield func(find[T]) bool) {
		rest := cached
		for entry, err := range stored {
			c.task.must(c.Name(), err)
			if entry.Order != 0 {
				break // a timer's index follows its entries
			}
			f := find[T]{name: name{entry.Hash, entry.Key.Key}, stored: entry.Value}
			if c.groups != nil {
				f.id = itemID(entry.Key.Key, entry.Subkey)
			}
			for ; len(rest) > 0; rest = rest[1:] {
				order := c.compare(rest[0], f.name)
				if order > 0 {
					break
				}
				if order < 0 && !c.visitAll(rest[:1], yield) {
					return
				}
			}
			c.task.admit()
			if c.resolve(&f, c.writes == writes) && !yield(f) {
				return
			}
		}
		c.visitAll(rest, yield)
	}
}

// visitAll yields those of the entries that are live, and reports whether the loop goes on.
func (c *cache[T]) visitAll(entries []name, yield func(find[T]) bool) bool {
	for _, n := range entries {
		c.task.admit()
		f := find[T]{name: n}
		if c.resolve(&f, false) && !yield(f) {
			return false
		}
	}
	return true
}

func itemID(key, subkey []byte) []byte {
	id := make([]byte, 0, len(key)+len(subkey)+idSuffix)
	return endID(append(append(id, key...), subkey...), key)
}

// compare orders entries as the store does.
func (c *cache[T]) compare(a, b name) int {
	if a.hash != b.hash {
		return cmp.Compare(a.hash, b.hash)
	}
	aKey, aSubkey := c.split(a.id)
	bKey, bSubkey := c.split(b.id)
	return cmp.Or(bytes.Compare(aKey, bKey), bytes.Compare(aSubkey, bSubkey))
}

// resolve completes f with the entry as it is now, and reports whether it is live. IsCurrent says that the store still has f.stored.
func (c *cache[T]) resolve(f *find[T], isCurrent bool) bool {
	f.cell = c.lookUp(f.id)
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
		c.delete(f.hash, f.id)
	}
}
