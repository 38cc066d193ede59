package keyed

import (
	"bytes"
	"time"
	"unsafe"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/store"
)

// A cache is one task's cells of one state. The task's mu guards it.
type cache struct {
	*Declaration
	task            *Task
	codec           codec
	isFlat, isFixed bool

	cells slab
	byID  index
	// groups is nil unless the state is a collection.
	groups *groups
	// isWhole is set while every entry in the store has a cell, so that the store need not be read.
	isWhole bool
	// hand is the cell that eviction has last looked at.
	hand ref
	// dirty is in order of first edit, and also has cells that have since been dropped. Frozen may also have cells that have
	// been written, or used again.
	dirty, frozen []ref
	unwritten     int
	// vacant are the cells of this turn that may have been left with no entry. See [cache.noteVacant].
	vacant []ref
	// pinned are the cells of this turn whose values must be looked at when it ends.
	pinned []*cell
	// pinnedIn is the last turn in which any cell was pinned.
	pinnedIn uint32
	bytes    int64
	// writes counts those to the store, so that a walk can tell whether what it has read is still so.
	writes uint64

	// follower is set only for timers.
	follower follower
	// watcher is nil unless the task is checked.
	watcher *watcher
}

// A follower keeps another order of a cache's cells.
type follower interface {
	loaded(*cell)
	writing(*cell)
	dropping(*cell)
	// follow takes the refs that [slab.pack] has returned.
	follow(moved []ref)
}

func newCache(t *Task, d *Declaration, values valueType, codec codec) *cache {
	c := &cache{
		Declaration: d, task: t, codec: codec, isFlat: codec.IsFlat(), isFixed: codec.IsFixed(),
		cells: newSlab(values), byID: newIndex(), isWhole: t.store.IsEmpty(d.Name()),
	}
	if d.state.Kind == graph.ListState || d.state.Kind == graph.MapState {
		c.groups = &groups{cells: &c.cells, firsts: newIndex()}
	}
	t.states = append(t.states, c)
	return c
}

// watched turns on the checks of a test.
func (c *cache) watched() *cache {
	if c.task.isChecked {
		c.watcher = newWatcher(c.task, c.Name(), c.codec)
	}
	return c
}

// split returns the parts of an id.
func (c *cache) split(id []byte) (key, subkey []byte) {
	if c.groups == nil {
		return id, nil
	}
	return splitItemID(id)
}

func (c *cache) storeKey(hash uint64, id []byte) store.Key {
	key, subkey := c.split(id)
	return store.Key{State: c.Name(), Hash: hash, Key: key, Subkey: subkey}
}

// lookUp returns an entry's cell, or nil.
func (c *cache) lookUp(id []byte) *cell { return c.find(id, tagOf(id)) }

func (c *cache) find(id []byte, tag uint32) *cell {
	for place, r := c.byID.seek(tag, tag); r != 0; place, r = c.byID.seek(tag, place+1) {
		if e := c.cells.at(r); bytes.Equal(e.id(), id) {
			return e
		}
	}
	return nil
}

// add makes a cell for an entry that is not in the cache. It is absent until the caller says otherwise.
func (c *cache) add(hash uint64, id []byte, tag uint32) *cell {
	e := c.cells.take()
	e.hash, e.tag = hash, tag
	e.setID(id)
	c.byID.add(tag, e.own)
	if c.groups != nil {
		c.groups.add(e)
	}
	c.count(e, 0)
	return e
}

// addStored makes a cell for an entry that has been read from the store.
func (c *cache) addStored(hash uint64, id, value []byte, expires int64) *cell {
	e := c.add(hash, id, tagOf(id))
	c.task.must(c.Name(), c.codec.DecodeInto(value, c.cells.valueOf(e)))
	e.isPresent, e.mayBeStored, e.expires = true, true, expires
	c.remeasure(e)
	if c.follower != nil {
		c.follower.loaded(e)
	}
	return e
}

// load returns an entry's cell, reading it from the store if need be.
func (c *cache) load(hash uint64, id []byte) *cell {
	tag := tagOf(id)
	if e := c.find(id, tag); e != nil {
		e.isRecent = true
		return e
	}
	if c.isWhole {
		return c.add(hash, id, tag)
	}
	entry, isStored, err := c.task.store.Get(c.storeKey(hash, id))
	c.task.must(c.Name(), err)
	if !isStored {
		return c.add(hash, id, tag)
	}
	return c.addStored(hash, id, entry.Value, entry.Expires)
}

// loadIfAny is [cache.load] for a caller that creates nothing. It returns nil if the entry is known not to exist, which
// needs no cell to remember.
func (c *cache) loadIfAny(hash uint64, id []byte) *cell {
	if !c.isWhole {
		return c.load(hash, id)
	}
	e := c.lookUp(id)
	if e != nil {
		e.isRecent = true
	}
	return e
}

// delete removes an entry without reading the store.
func (c *cache) delete(hash uint64, id []byte) {
	if c.isWhole {
		c.remove(c.lookUp(id))
	} else {
		c.remove(c.overwrite(hash, id))
	}
}

// overwrite returns an entry's cell without reading the store, for a caller that will set or remove it.
func (c *cache) overwrite(hash uint64, id []byte) *cell {
	tag := tagOf(id)
	e := c.find(id, tag)
	if e == nil {
		e = c.add(hash, id, tag)
		e.mayBeStored = !c.isWhole
	} else {
		e.isRecent = true
	}
	return e
}

func (e *cell) isLive() bool {
	return e.isPresent && (e.expires == 0 || e.expires > time.Now().UnixMilli())
}

func (c *cache) isFrozen(e *cell) bool { return e.epoch != 0 && e.epoch != c.task.epoch }

// read returns the address of e's value, for the user to be given a copy, or nil. The cell may be nil.
func (c *cache) read(e *cell) unsafe.Pointer {
	if e == nil || !e.isLive() {
		return nil
	}
	if !c.isFlat && c.isFrozen(e) {
		// The user may change what the value refers to, and only then set it.
		c.write(e)
		c.clean(e)
	}
	if c.watcher != nil && e.turn != c.task.turn {
		c.watcher.reading(string(e.id()), c.cells.valueOf(e))
	}
	if !c.isFlat && c.task.noteSharedRead() {
		return c.decode(c.encode(c.cells.valueOf(e)))
	}
	return c.cells.valueOf(e)
}

// decode returns the address of a new value.
func (c *cache) decode(data []byte) unsafe.Pointer {
	value := c.cells.values.newValue()
	c.task.must(c.Name(), c.codec.DecodeInto(data, value))
	return value
}

// touch makes e dirty. It comes before any change, so that a frozen value is written as it was.
func (c *cache) touch(e *cell) {
	c.task.edited()
	if e.epoch != c.task.epoch {
		if e.epoch != 0 {
			c.write(e)
		} else {
			c.join(e)
		}
		e.epoch = c.task.epoch
		c.list(e)
	}
	if c.watcher != nil {
		c.watcher.editing(string(e.id()))
	}
}

// list adds e to the dirty cells, unless its ref is among them from an entry that it had before.
func (c *cache) list(e *cell) {
	if e.listedIn != c.task.epoch {
		e.listedIn, c.dirty = c.task.epoch, append(c.dirty, e.own)
	}
}

// renew makes e present, for as long as the declaration says.
func (c *cache) renew(e *cell) {
	e.isPresent, e.expires = true, 0
	if c.lifetime > 0 {
		e.expires = time.Now().UnixMilli() + c.lifetime
	}
}

// edit pins e, and makes its value zero if there was none. It returns e.
func (c *cache) edit(e *cell) *cell {
	c.touch(e)
	if !e.isLive() {
		c.cells.values.zero(c.cells.valueOf(e))
		e.patience = 0
	}
	c.renew(e)
	if e.turn != c.task.turn {
		e.turn, c.pinnedIn = c.task.turn, c.task.turn
		if !c.isFixed || c.watcher != nil {
			c.pinned = append(c.pinned, e)
		}
	}
	return e
}

// replaced is called once e has been touched and given a new value.
func (c *cache) replaced(e *cell) {
	c.renew(e)
	c.remeasure(e)
	if c.watcher != nil && e.turn != c.task.turn {
		c.watcher.reading(string(e.id()), c.cells.valueOf(e))
	}
}

// remove deletes e's entry. The cell may be nil.
func (c *cache) remove(e *cell) {
	if e == nil || !e.isPresent && !e.mayBeStored {
		return
	}
	c.touch(e)
	c.cells.values.zero(c.cells.valueOf(e))
	e.isPresent, e.expires, e.patience = false, 0, 0
	c.remeasure(e)
	c.noteVacant(e)
}

// noteVacant is told of a cell whose entry has just been deleted. If the store has never heard of it, the cell can go when
// the turn ends. Keys that come and go between two checkpoints then keep using the same few cells.
func (c *cache) noteVacant(e *cell) {
	if c.isWhole && !e.mayBeStored {
		c.vacant = append(c.vacant, e.own)
	}
}

func (c *cache) dropVacant() {
	for _, r := range c.vacant {
		if e := c.cells.at(r); e.epoch == c.task.epoch && !e.isPresent && !e.mayBeStored {
			c.unwritten--
			c.drop(e)
		}
	}
	c.vacant = c.vacant[:0]
}

// write gives the store e as it is now.
func (c *cache) write(e *cell) {
	t := c.task
	if c.follower != nil {
		c.follower.writing(e)
	}
	if !e.isPresent && !e.mayBeStored {
		return
	}
	var entry store.Entry
	entry.State, entry.Hash, entry.Deleted, entry.Expires = c.Name(), e.hash, !e.isPresent, e.expires
	entry.Key.Key, entry.Subkey = c.split(e.id())
	if e.isPresent {
		if c.watcher != nil {
			c.watcher.verifyEarlier(string(e.id()))
		}
		entry.Value = c.encode(c.cells.valueOf(e))
		if e.mayBeMismeasured {
			c.measure(e)
		}
	}
	t.write(&entry, c.pastOf(e))
	e.mayBeStored, e.writtenIn = e.isPresent, t.period
	c.writes++
}

func (c *cache) pastOf(e *cell) store.Past {
	switch {
	case e.writtenIn != 0 && e.writtenIn == c.task.period-1:
		return store.WrittenLast
	case e.mayBeStored:
		return store.Unknown
	default:
		return store.Absent
	}
}

// encode returns bytes that last until the next call.
func (c *cache) encode(value unsafe.Pointer) []byte {
	t := c.task
	encoded, err := c.codec.AppendFrom(t.encoded[:0], value)
	t.must(c.Name(), err)
	if cap(encoded) <= stepBytes {
		t.encoded = encoded
	}
	return encoded
}

// join counts e among the unwritten cells.
func (c *cache) join(e *cell) {
	c.unwritten++
	if c.groups != nil {
		c.groups.makeFirst(e)
	}
}

// clean reverses [cache.join], once e has been written.
func (c *cache) clean(e *cell) {
	e.epoch = 0
	c.unwritten--
	if c.groups != nil {
		c.groups.makeLast(e)
	}
}

// drop takes a written cell out of the cache.
func (c *cache) drop(e *cell) {
	if c.follower != nil {
		c.follower.dropping(e)
	}
	if c.watcher != nil {
		c.watcher.leaving(string(e.id()), c.cells.valueOf(e), c.cells.values)
	}
	if c.groups != nil {
		c.groups.remove(e)
	}
	c.isWhole = c.isWhole && !e.mayBeStored
	c.byID.remove(c.byID.placeOf(e.tag, e.own))
	c.grow(-int64(e.size))
	c.cells.giveBack(e)
}

func (c *cache) freeze() { c.frozen, c.dirty = c.dirty, c.frozen[:0] }

// writeFrozen writes a few frozen cells, and reports whether there were any.
func (c *cache) writeFrozen() bool {
	had := len(c.frozen)
	for bytes := 0; len(c.frozen) > max(had-stepCells, 0) && bytes < stepBytes; {
		last := len(c.frozen) - 1
		e := c.cells.at(c.frozen[last])
		c.frozen = c.frozen[:last]
		if !c.isFrozen(e) {
			continue
		}
		bytes += int(e.size)
		c.write(e)
		c.clean(e)
		if !e.isPresent {
			c.drop(e)
		}
	}
	return had > 0
}

func (c *cache) endTurn() {
	if len(c.pinned) == 0 && len(c.vacant) == 0 && c.watcher == nil {
		return
	}
	for _, e := range c.pinned {
		c.remeasure(e)
		if c.watcher != nil && e.isPresent {
			c.watcher.remember(string(e.id()), c.cells.valueOf(e))
		}
	}
	if c.watcher != nil {
		c.watcher.endTurn()
	}
	clear(c.pinned)
	c.pinned = c.pinned[:0]
	c.dropVacant()
}
