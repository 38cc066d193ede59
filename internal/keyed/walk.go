package keyed

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"unsafe"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/store"
)

// A find is an entry that a walk has come to.
type find struct {
	name
	// cell is nil if the entry is not in the cache. Then stored is its value.
	cell   *cell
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
func (c *cache) items(key Key) iter.Seq[find] {
	var cached names
	hasAll, written := c.isWhole, 0
	first := c.groups.first(key.Bytes())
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
	return c.merge(cached.all, c.task.store.ScanKey(store.Key{State: c.Name(), Hash: key.Hash, Key: key.Bytes()}))
}

// entries yields all of the task's entries, in order of hash. The loop's body may change the state.
func (c *cache) entries() iter.Seq[find] {
	unwritten := names{all: make([]name, 0, c.unwritten)}
	for _, r := range c.dirty {
		if e := c.cells.at(r); e.epoch == c.task.epoch {
			unwritten.add(e.hash, e.id())
		}
	}
	for _, r := range c.frozen {
		if e := c.cells.at(r); c.isFrozen(e) {
			unwritten.add(e.hash, e.id())
		}
	}
	return c.merge(unwritten.all, c.task.store.Scan(store.Key{State: c.Name()}))
}

// merge yields the live entries among some cells and the store's entries, which may be nil. It adds nothing to the cache.
func (c *cache) merge(cached []name, stored iter.Seq2[store.Entry, error]) iter.Seq[find] {
	slices.SortFunc(cached, c.compare)
	writes := c.writes
	if stored == nil {
		return func(yield func(find) bool) { c.visitAll(cached, yield) }
	}
	return func(yield func(find) bool) {
		rest := cached
		for entry, err := range stored {
			c.task.must(c.Name(), err)
			if entry.Order != 0 {
				break // a timer's index follows its entries
			}
			f := find{name: name{entry.Hash, entry.Key.Key}, stored: entry.Value}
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
func (c *cache) visitAll(entries []name, yield func(find) bool) bool {
	for _, n := range entries {
		c.task.admit()
		f := find{name: n}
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
func (c *cache) compare(a, b name) int {
	if a.hash != b.hash {
		return cmp.Compare(a.hash, b.hash)
	}
	aKey, aSubkey := c.split(a.id)
	bKey, bSubkey := c.split(b.id)
	return cmp.Or(bytes.Compare(aKey, bKey), bytes.Compare(aSubkey, bSubkey))
}

// resolve completes f with the entry as it is now, and reports whether it is live. IsCurrent says that the store still has f.stored.
func (c *cache) resolve(f *find, isCurrent bool) bool {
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

// copyValue puts a find's value where the user will get it. It is not ok if the entry has expired just now.
func (c *cache) copyValue(to unsafe.Pointer, f find) (ok bool) {
	var value unsafe.Pointer
	if f.cell != nil {
		value = c.read(f.cell)
	} else {
		value = c.decode(f.stored)
		if c.watcher != nil {
			c.watcher.reading(string(f.id), value)
		}
	}
	if value != nil {
		c.cells.values.assign(to, value)
	}
	return value != nil
}

// eachValue calls a user's yield for each of the task's entries, having copied its value to an address.
func (c *cache) eachValue(value unsafe.Pointer, yield func(Key) bool) {
	t := c.task
	t.enter()
	defer t.leave()
	t.admit()
	for f := range c.entries() {
		if c.copyValue(value, f) && !t.outside(func() bool { return yield(c.keyOf(f)) }) {
			return
		}
	}
}

// eachItem is as [cache.eachValue] for the items of one key. A list's loop does not get to those that it appends.
func (c *cache) eachItem(key Key, value unsafe.Pointer, yield func(subkey []byte) bool) {
	t := c.task
	t.enter()
	defer t.leave()
	t.admit()
	var end []byte
	if c.state.Kind == graph.ListState {
		end = t.appendSerial(nil)
	}
	for f := range c.items(key) {
		_, subkey := c.split(f.id)
		if end != nil && bytes.Compare(subkey, end) > 0 {
			return
		}
		if c.copyValue(value, f) && !t.outside(func() bool { return yield(subkey) }) {
			return
		}
	}
}

// failOutside is [Task.must] for the body of a loop, which does not hold the lock.
func (c *cache) failOutside(err error) {
	c.task.mu.Lock()
	defer c.task.mu.Unlock()
	c.task.must(c.Name(), err)
}

func (c *cache) keyOf(f find) Key {
	key, _ := c.split(f.id)
	return NewKey(c.task, f.hash, key)
}

// keys yields to a user each key that has a live entry.
func (c *cache) keys(yield func(Key) bool) {
	t := c.task
	t.enter()
	defer t.leave()
	t.admit()
	var last Key
	for f := range c.entries() {
		key := c.keyOf(f)
		if last.Task != nil && last.Hash == key.Hash && bytes.Equal(last.Bytes(), key.Bytes()) {
			continue
		}
		last = key
		if !t.outside(func() bool { return yield(key) }) {
			return
		}
	}
}

// clear deletes all of a key's items, for a user. Unless taken is nil, it is called for each, once that has been copied to value.
func (c *cache) clear(key Key, value unsafe.Pointer, taken func()) {
	t := c.task
	t.enter()
	defer t.leave()
	t.admit()
	if c.isWhole {
		c.clearCached(key, value, taken)
		return
	}
	for f := range c.items(key) {
		if taken != nil && c.copyValue(value, f) {
			taken()
		}
		c.delete(f.hash, f.id)
	}
}

// clearCached is [cache.clear] while every item has a cell. It adds none, so it can hold the cells themselves, and allocates nothing.
func (c *cache) clearCached(key Key, value unsafe.Pointer, taken func()) {
	items := c.groups.appendRing(c.task.ring[:0], key.Bytes())
	slices.SortFunc(items, func(a, b *cell) int {
		_, aSubkey := splitItemID(a.id())
		_, bSubkey := splitItemID(b.id())
		return bytes.Compare(aSubkey, bSubkey)
	})
	for _, e := range items {
		if taken != nil && c.copyValue(value, find{cell: e}) {
			taken()
		}
		c.remove(e)
	}
	clear(items)
	if cap(items) <= stepBytes/8 {
		c.task.ring = items
	}
}
