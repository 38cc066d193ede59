package keyed

import (
	"encoding/binary"
	"time"
	"unsafe"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/store"
)

// A Key is one of a task's keys, as [value.AppendKey] writes it. The bytes must not be changed.
type Key struct {
	Task  *Task
	Hash  uint64
	Bytes []byte
}

// A HiddenKey is a [Key] whose fields users cannot reach.
type HiddenKey struct{ key Key }

// Hide wraps a key for users.
func Hide(key Key) HiddenKey { return HiddenKey{key} }

// Reveal reverses [Hide].
func Reveal(hidden HiddenKey) Key { return hidden.key }

// A codec is a [schema.Codec], or that of timers.
type codec[T any] interface {
	Append(dst []byte, v *T) ([]byte, error)
	Decode(data []byte, v *T) error
	Measure(v *T) (bytes, steps int)
	IsFlat() bool
	IsFixed() bool
}

// A cell is one entry of a state: a key's value or timer, or one item of its list or map.
type cell[T any] struct {
	// id is the key. In a collection the subkey follows, and then the key's length in idSuffix bytes.
	id      string
	hash    uint64
	expires int64
	// epoch is the task's if the cell is dirty, an earlier one if it is frozen, and 0 if it is written.
	epoch uint32
	// turn is the last in which the user was given the value's address.
	turn uint32
	// size is the memory that has been counted.
	size int32
	// place is in the cache's all, and slot in the key's group.
	place, slot int32
	// patience is how many edits may pass before the value is measured again.
	patience uint16
	// isPresent is false for an entry that does not exist, or has been deleted.
	isPresent bool
	// mayBeStored is false if the store is known to lack the entry, so that deleting it needs no tombstone.
	mayBeStored bool
	isRecent    bool
	value       T
}

const idSuffix = 4

// A group is the unwritten cells of one key of a collection.
type group[T any] struct{ cells []*cell[T] }

// A cache is one task's cells of one state. The task's mu guards it.
type cache[T any] struct {
	*Declaration
	task            *Task
	codec           codec[T]
	isFlat, isFixed bool

	cells map[string]*cell[T]
	// all are the same cells, for eviction's hand to go round.
	all  []*cell[T]
	hand int
	// dirty is in order of first edit. Frozen also has cells that have since been written.
	dirty, frozen []*cell[T]
	unwritten     int
	// groups is by key, and nil unless the state is a collection.
	groups map[string]*group[T]
	// pinned are the cells of this turn whose values must be looked at when it ends.
	pinned []*cell[T]
	bytes  int64
	// writes counts those to the store, so that a walk can tell whether what it has read is still so.
	writes uint64

	// beforeWrite and afterClean are set only for timers, which keep an index.
	beforeWrite, afterClean func(*cell[T])
	// watcher is nil unless the task is checked.
	watcher *watcher[T]
}

func newCache[T any](t *Task, d *Declaration, codec codec[T]) *cache[T] {
	c := &cache[T]{Declaration: d, task: t, codec: codec, isFlat: codec.IsFlat(), isFixed: codec.IsFixed(), cells: map[string]*cell[T]{}}
	if d.state.Kind == graph.ListState || d.state.Kind == graph.MapState {
		c.groups = map[string]*group[T]{}
	}
	t.states = append(t.states, c)
	return c
}

// watched turns on the checks of a test.
func (c *cache[T]) watched() *cache[T] {
	if c.task.isChecked {
		c.watcher = newWatcher(c.task, c.Name(), c.codec)
	}
	return c
}

// endID completes the id of a collection's item, which so far is its key and its subkey.
func endID(id, key []byte) []byte { return binary.LittleEndian.AppendUint32(id, uint32(len(key))) }

// split returns the parts of an id.
func (c *cache[T]) split(id []byte) (key, subkey []byte) {
	if c.groups == nil {
		return id, nil
	}
	end := len(id) - idSuffix
	keyLen := binary.LittleEndian.Uint32(id[end:])
	return id[:keyLen:keyLen], id[keyLen:end]
}

// idBytes returns e's id without a copy. The bytes must not be changed.
func (e *cell[T]) idBytes() []byte { return unsafe.Slice(unsafe.StringData(e.id), len(e.id)) }

func (c *cache[T]) storeKey(hash uint64, id []byte) store.Key {
	key, subkey := c.split(id)
	return store.Key{State: c.Name(), Hash: hash, Key: key, Subkey: subkey}
}

// add makes a cell for an entry that is not in the cache. It is absent until the caller says otherwise.
func (c *cache[T]) add(hash uint64, id []byte) *cell[T] {
	e := &cell[T]{id: string(id), hash: hash, place: int32(len(c.all))}
	c.cells[e.id], c.all = e, append(c.all, e)
	c.measure(e)
	return e
}

// load returns an entry's cell, reading it from the store if need be.
func (c *cache[T]) load(hash uint64, id []byte) *cell[T] {
	if e := c.cells[string(id)]; e != nil {
		e.isRecent = true
		return e
	}
	entry, isStored, err := c.task.store.Get(c.storeKey(hash, id))
	c.task.must(c.Name(), err)
	e := c.add(hash, id)
	if isStored {
		c.task.must(c.Name(), c.codec.Decode(entry.Value, &e.value))
		e.isPresent, e.mayBeStored, e.expires = true, true, entry.Expires
		c.remeasure(e)
	}
	return e
}

// overwrite returns an entry's cell without reading the store, for a caller that will set or remove it.
func (c *cache[T]) overwrite(hash uint64, id []byte) *cell[T] {
	e := c.cells[string(id)]
	if e == nil {
		e = c.add(hash, id)
		e.mayBeStored = true
	} else {
		e.isRecent = true
	}
	return e
}

func (e *cell[T]) isLive() bool {
	return e.isPresent && (e.expires == 0 || e.expires > time.Now().UnixMilli())
}

func (c *cache[T]) isFrozen(e *cell[T]) bool { return e.epoch != 0 && e.epoch != c.task.epoch }

// read returns e's value for the user.
func (c *cache[T]) read(e *cell[T]) (value T, ok bool) {
	if !e.isLive() {
		return value, false
	}
	if !c.isFlat && c.isFrozen(e) {
		// The user may change what the value refers to, and only then set it.
		c.write(e)
		c.clean(e)
	}
	if c.watcher != nil && e.turn != c.task.turn {
		c.watcher.reading(e.id, &e.value)
	}
	if !c.isFlat && c.task.noteSharedRead() {
		return c.copyOf(&e.value), true
	}
	return e.value, true
}

func (c *cache[T]) copyOf(value *T) T {
	copied := new(T)
	c.task.must(c.Name(), c.codec.Decode(c.encode(value), copied))
	return *copied
}

// touch makes e dirty. It comes before any change, so that a frozen value is written as it was.
func (c *cache[T]) touch(e *cell[T]) {
	c.task.edited()
	if e.epoch != c.task.epoch {
		if e.epoch != 0 {
			c.write(e)
		} else {
			c.join(e)
		}
		e.epoch, c.dirty = c.task.epoch, append(c.dirty, e)
	}
	if c.watcher != nil {
		c.watcher.editing(e.id)
	}
}

// renew makes e present, for as long as the declaration says.
func (c *cache[T]) renew(e *cell[T]) {
	e.isPresent, e.expires = true, 0
	if c.lifetime > 0 {
		e.expires = time.Now().UnixMilli() + c.lifetime
	}
}

// edit returns the address of e's value, which is zero if there was none, and pins e.
func (c *cache[T]) edit(e *cell[T]) *T {
	c.touch(e)
	if !e.isLive() {
		var zero T
		e.value, e.patience = zero, 0
	}
	c.renew(e)
	if e.turn != c.task.turn {
		e.turn = c.task.turn
		if !c.isFixed || c.watcher != nil {
			c.pinned = append(c.pinned, e)
		}
	}
	return &e.value
}

func (c *cache[T]) set(e *cell[T], value T) {
	c.touch(e)
	e.value = value
	c.renew(e)
	c.remeasure(e)
	if c.watcher != nil && e.turn != c.task.turn {
		c.watcher.reading(e.id, &e.value)
	}
}

// remove deletes e's entry, and returns the value that it had.
func (c *cache[T]) remove(e *cell[T]) (value T) {
	if !e.isPresent && !e.mayBeStored {
		return value
	}
	c.touch(e)
	if e.isLive() {
		value = e.value
	}
	var zero T
	e.value, e.isPresent, e.expires, e.patience = zero, false, 0, 0
	c.remeasure(e)
	return value
}

// write gives the store e as it is now.
func (c *cache[T]) write(e *cell[T]) {
	t := c.task
	if c.beforeWrite != nil {
		c.beforeWrite(e)
	}
	if !e.isPresent && !e.mayBeStored {
		return
	}
	entry := store.Entry{Key: c.storeKey(e.hash, e.idBytes()), Deleted: !e.isPresent, Expires: e.expires}
	if e.isPresent {
		if c.watcher != nil {
			c.watcher.verifyEarlier(e.id)
		}
		entry.Value = c.encode(&e.value)
		e.patience = 0
		c.remeasure(e)
	}
	t.write(entry)
	e.mayBeStored = e.isPresent
	c.writes++
}

// encode returns bytes that last until the next call.
func (c *cache[T]) encode(value *T) []byte {
	t := c.task
	encoded, err := c.codec.Append(t.encoded[:0], value)
	t.must(c.Name(), err)
	if cap(encoded) <= stepBytes {
		t.encoded = encoded
	}
	return encoded
}

// join counts e among the unwritten cells.
func (c *cache[T]) join(e *cell[T]) {
	c.unwritten++
	if c.groups == nil {
		return
	}
	key, _ := c.split(e.idBytes())
	g := c.groups[string(key)]
	if g == nil {
		g = new(group[T])
		c.groups[e.id[:len(key)]] = g
	}
	e.slot, g.cells = int32(len(g.cells)), append(g.cells, e)
}

// clean reverses [cache.join], once e has been written.
func (c *cache[T]) clean(e *cell[T]) {
	e.epoch = 0
	c.unwritten--
	if c.afterClean != nil {
		c.afterClean(e)
	}
	if c.groups == nil {
		return
	}
	key, _ := c.split(e.idBytes())
	g := c.groups[string(key)]
	g.cells[len(g.cells)-1].slot = e.slot
	g.cells = fillGap(g.cells, e.slot)
	if len(g.cells) == 0 {
		delete(c.groups, string(key))
	}
}

// drop takes a written cell out of the cache.
func (c *cache[T]) drop(e *cell[T]) {
	delete(c.cells, e.id)
	c.all[len(c.all)-1].place = e.place
	c.all = fillGap(c.all, e.place)
	c.grow(-int64(e.size))
}

// fillGap removes one cell by moving the last into its place.
func fillGap[T any](cells []*cell[T], place int32) []*cell[T] {
	last := len(cells) - 1
	cells[place], cells[last] = cells[last], nil
	return cells[:last]
}

func (c *cache[T]) freeze() { c.frozen, c.dirty = c.dirty, c.frozen[:0] }

func (c *cache[T]) writeFrozen() bool {
	had := len(c.frozen)
	for bytes := 0; len(c.frozen) > max(had-stepCells, 0) && bytes < stepBytes; {
		last := len(c.frozen) - 1
		e := c.frozen[last]
		c.frozen[last], c.frozen = nil, c.frozen[:last]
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

func (c *cache[T]) endTurn() {
	for _, e := range c.pinned {
		c.remeasure(e)
		if c.watcher != nil && e.isPresent {
			c.watcher.remember(e.id, &e.value)
		}
	}
	if c.watcher != nil {
		c.watcher.endTurn()
	}
	clear(c.pinned)
	c.pinned = c.pinned[:0]
}
