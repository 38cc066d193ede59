package keyed

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"unsafe"
)

const (
	// settleBytes is how much a task's caches may grow within one turn before it asks its account.
	settleBytes = 16 << 10
	// stepBytes bounds the cells that are written or evicted in one step.
	stepBytes = 256 << 10

	// cellOverhead is what a cell costs beside itself and its id: a slot in a map that is about half full, and a place in the
	// lists of all, dirty and frozen cells. An item of a collection also costs part of a group.
	cellOverhead  = 76
	groupOverhead = 64

	// stepsPerTurn spreads the cost of measuring: a value that took more steps than this is not measured after every edit.
	stepsPerTurn = 256
)

// stepCells bounds their number in one step. Tests lower it.
var stepCells = 128

// relieve tells the account what the caches hold, and shrinks them while that is too much.
func (t *Task) relieve() {
	for t.settle() && t.shrink() {
		continue
	}
}

// settle reports whether the account is full.
func (t *Task) settle() bool {
	if t.unsettled != 0 {
		t.account.Add(t.unsettled)
		t.unsettled = 0
	}
	return t.account.Full()
}

// shrink takes a step in the largest state that can.
func (t *Task) shrink() bool {
	for _, s := range t.states {
		s.compact()
	}
	slices.SortFunc(t.states, func(a, b keyedState) int { return cmp.Compare(b.memory(), a.memory()) })
	return slices.ContainsFunc(t.states, keyedState.shrink)
}

func (c *cache[T]) memory() int64 { return c.bytes }

func (c *cache[T]) grow(bytes int64) {
	c.bytes += bytes
	c.task.unsettled += bytes
}

// measure counts the memory that e has now.
func (c *cache[T]) measure(e *cell[T]) {
	referred, steps := c.codec.Measure(&e.value)
	size := roundUp(int(unsafe.Sizeof(*e))) + roundUp(len(e.id)) + cellOverhead + referred
	if c.groups != nil {
		size += groupOverhead
	}
	size = min(size, math.MaxInt32)
	c.grow(int64(size) - int64(e.size))
	e.size, e.patience = int32(size), uint16(min(steps/stepsPerTurn, math.MaxUint16))
}

// roundUp returns about what Go's allocator takes for that many bytes.
func roundUp(bytes int) int { return (bytes + bytes/32 + 15) &^ 15 }

// remeasure is called when e's value may have changed in size.
func (c *cache[T]) remeasure(e *cell[T]) {
	if e.patience > 0 {
		e.patience--
	} else if !c.isFixed {
		c.measure(e)
	}
}

// compact frees the room of cells that are gone. Go's maps and slices keep it, and it is not counted.
func (c *cache[T]) compact() {
	if cap(c.all) < stepCells || len(c.all) > cap(c.all)/4 {
		return
	}
	for _, cells := range []*[]*cell[T]{&c.all, &c.dirty, &c.frozen} {
		*cells = append([]*cell[T](nil), *cells...)
	}
	c.cells = make(map[string]*cell[T], len(c.all))
	for _, e := range c.all {
		c.cells[e.id] = e
	}
	if c.groups != nil {
		c.groups = maps.Collect(maps.All(c.groups))
	}
}

func (c *cache[T]) shrink() bool {
	if 2*c.unwritten <= len(c.all) {
		return c.evict()
	}
	if c.task.isFrozen.Load() {
		// Nothing dirty may be written before the seal, and frozen cells can be evicted once they are written.
		c.task.writeFrozen()
		return true
	}
	return c.spill() || c.evict()
}

// spill writes and evicts the cells that have been dirty for longest, and reports whether any was not pinned.
func (c *cache[T]) spill() bool {
	before := c.bytes
	for range min(stepCells, len(c.dirty)) {
		e := c.dirty[0]
		c.dirty[0], c.dirty = nil, c.dirty[1:]
		if e.turn == c.task.turn {
			c.dirty = append(c.dirty, e)
			continue
		}
		c.write(e)
		c.clean(e)
		c.drop(e)
		if before-c.bytes >= stepBytes {
			break
		}
	}
	return c.bytes < before
}

// evict drops written cells that have not been used since the hand last passed them, and reports whether there were any.
func (c *cache[T]) evict() bool {
	before := c.bytes
	for dropped := 0; dropped < stepCells && before-c.bytes < stepBytes && c.unwritten < len(c.all); c.hand++ {
		if c.hand >= len(c.all) {
			c.hand = 0
		}
		if e := c.all[c.hand]; e.isRecent {
			e.isRecent = false
		} else if e.epoch == 0 {
			c.drop(e)
			dropped++
		}
	}
	return c.bytes < before
}
