package keyed

import (
	"cmp"
	"math"
	"slices"
)

const (
	// settleBytes is how much a task's caches may grow within one turn before it asks its account.
	settleBytes = 16 << 10
	// stepBytes bounds the cells that are written or evicted in one step.
	stepBytes = 256 << 10

	// cellOverhead is what a cell costs beside itself: a slot in an index that is about half full, and a place in the
	// lists of dirty and frozen cells. An item of a collection may also cost a slot for its group.
	cellOverhead  = 26
	groupOverhead = 16
	// followerOverhead is a timer's place in the heap.
	followerOverhead = 20

	// stepsPerTurn spreads the cost of measuring: a value that took more steps than this is not measured after every edit.
	stepsPerTurn = 256
)

// stepCells bounds their number in one step. Tests lower it.
var stepCells = 128

// relieve tells the account what the caches hold, and shrinks them while that is too much.
func (t *Task) relieve() {
	for t.settle() && t.makeRoom() {
		continue
	}
}

// settle reports whether the account is full.
func (t *Task) settle() bool {
	if t.unsettled != 0 {
		t.held.Add(t.unsettled)
		t.worker.account.Add(t.unsettled)
		t.unsettled = 0
	}
	return t.worker.account.Full()
}

// makeRoom takes a step towards an account that is not full, and reports whether it could.
//
// A task with less than an equal part takes room from the one with most. If that is busy, it will shrink by itself, and
// if it has only unwritten cells, it can after the next checkpoint. Until then a task may keep a quarter of an equal part.
func (t *Task) makeRoom() bool {
	if len(t.states) == 0 {
		return false
	}
	w := t.worker
	held, equalPart := t.held.Load(), w.account.Used()/int64(len(w.keyed))
	if held < equalPart && w.largest().yieldRoom() {
		return true
	}
	return held >= equalPart/4 && t.shrink()
}

func (w *Worker) largest() *Task {
	return slices.MaxFunc(w.keyed, func(a, b *Task) int { return cmp.Compare(a.held.Load(), b.held.Load()) })
}

// yieldRoom evicts a few written cells for another task, unless t is busy, and reports whether it has.
func (t *Task) yieldRoom() bool {
	if !t.mu.TryLock() {
		return false
	}
	defer t.mu.Unlock()
	if t.problem() != nil || !slices.ContainsFunc(t.states, (*cache).evict) {
		return false
	}
	for _, s := range t.states {
		s.compact()
	}
	t.settle()
	return true
}

// shrink takes a step in the largest state that can.
func (t *Task) shrink() bool {
	for _, s := range t.states {
		s.compact()
	}
	slices.SortFunc(t.states, func(a, b *cache) int { return cmp.Compare(b.bytes, a.bytes) })
	return slices.ContainsFunc(t.states, (*cache).shrink)
}

func (c *cache) grow(bytes int64) {
	c.bytes += bytes
	c.task.unsettled += bytes
}

// measure counts the memory that e has now.
func (c *cache) measure(e *cell) {
	referred, steps := c.codec.MeasureAt(&c.task.ruler, c.cells.valueOf(e))
	c.count(e, referred)
	e.patience, e.mayBeMismeasured = uint16(min(steps/stepsPerTurn, math.MaxUint16)), false
}

// count is given the memory that e's value refers to.
func (c *cache) count(e *cell, referred int) {
	size := int(c.cells.cellBytes) + cellOverhead + referred
	if e.long != nil {
		size += roundUp(int(e.idLen))
	}
	if c.groups != nil {
		size += groupOverhead
	}
	if c.follower != nil {
		size += followerOverhead
	}
	size = min(size, math.MaxInt32)
	c.grow(int64(size) - int64(e.size))
	e.size = int32(size)
}

// roundUp returns about what Go's allocator takes for that many bytes.
func roundUp(bytes int) int { return (bytes + bytes/32 + 15) &^ 15 }

// remeasure is called when e's value may have changed in size.
func (c *cache) remeasure(e *cell) {
	if e.patience > 0 {
		e.patience--
		e.mayBeMismeasured = true
	} else if !c.isFixed {
		c.measure(e)
	}
}

// compact frees the room of cells that are gone, which is not counted. It moves the others, so none may be in hand.
func (c *cache) compact() {
	if !c.cells.isSparse() || c.pinnedIn == c.task.turn {
		return
	}
	moved := c.cells.pack()
	c.byID.follow(moved)
	c.dirty, c.frozen, c.hand = followed(c.dirty, moved), followed(c.frozen, moved), 0
	c.vacant = followed(c.vacant, moved)
	if c.groups != nil {
		c.groups.follow(moved)
	}
	if c.follower != nil {
		c.follower.follow(moved)
	}
}

// followed returns the new refs of those cells that are still there.
func followed(refs, moved []ref) (kept []ref) {
	for _, r := range refs {
		if moved[r] != 0 {
			kept = append(kept, moved[r])
		}
	}
	return kept
}

// shrink takes a step towards using less memory, and reports whether it could.
func (c *cache) shrink() bool {
	if 2*c.unwritten <= c.cells.used {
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
func (c *cache) spill() bool {
	before := c.bytes
	for left, looked := len(c.dirty), 0; left > 0 && looked < stepCells; left-- {
		e := c.cells.at(c.dirty[0])
		c.dirty = c.dirty[1:]
		e.listedIn = 0
		if e.epoch != c.task.epoch {
			continue
		}
		looked++
		if e.turn == c.task.turn {
			c.list(e)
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
// It runs none of the user's code.
func (c *cache) evict() bool {
	before := c.bytes
	for dropped := 0; dropped < stepCells && before-c.bytes < stepBytes && c.unwritten < c.cells.used; {
		c.hand = c.hand%c.cells.last + 1
		if e := c.cells.at(c.hand); e.isRecent {
			e.isRecent = false
		} else if e.own != 0 && e.epoch == 0 {
			c.drop(e)
			dropped++
		}
	}
	return c.bytes < before
}
