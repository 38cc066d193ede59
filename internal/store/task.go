package store

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store/table"
)

// maxLayers is how many layers a stack may have before its writer waits for merges.
const maxLayers = 48

// A Task is one task's state. Only that task's goroutine may call its methods. Deleted and expired entries are never
// returned, and the bytes of those that are returned stay valid, but must not be changed.
type Task struct {
	worker  *Worker
	setup   TaskSetup
	filling int64  // bytes in the stacks' filling buffers
	unpaced int64  // bytes that have been written since the pace was last told
	recent  *stack // the last that was asked for

	// These are changed only by the task, and under Worker.mu.
	stacks map[string]*stack
	// sealed is the last checkpoint that has been, and sealedBefore the one before.
	sealed, sealedBefore int64

	seals map[int64]seal // those not yet collected; guarded by Worker.mu
}

// A seal is what a task adds to a checkpoint beside its tables.
type seal struct {
	watermark int64
	values    manifest.ValueChanges
}

// Get returns a key's entry, if it has one.
func (t *Task) Get(key Key) (Entry, bool, error) {
	return t.stackOf(key.State).get(&key, t.worker.now)
}

// Scan yields the entries of from's state in order, from that key on. An error is the last thing yielded. The loop's body may
// call Write and Seal; whether the scan then sees those writes is left open.
func (t *Task) Scan(from Key) iter.Seq2[Entry, error] {
	return t.stackOf(from.State).scan(from, false, t.worker.now)
}

// ScanKey is as [Task.Scan], but yields only the entries that differ from from in no more than their subkeys. It is cheaper,
// since it reads only the tables that have the key.
func (t *Task) ScanKey(from Key) iter.Seq2[Entry, error] {
	return t.stackOf(from.State).scan(from, true, t.worker.now)
}

// IsEmpty reports true only if nothing is stored in a state.
func (t *Task) IsEmpty(state string) bool {
	s := t.stacks[state]
	return s == nil || s.filling == nil && len(s.snapshot()) == 0
}

// A Past is what a writer knows of a key's earlier entries. It spares the store merges.
type Past int

const (
	// Unknown is always right.
	Unknown Past = iota
	// Absent says that the key has no value.
	Absent
	// WrittenLast says that the key's latest write was between the task's last two seals. If that is not so, data is lost.
	WrittenLast
)

// Put copies an entry into the state. Of two with one key the later wins. It waits while writing or merging is too far
// behind, but never for another task or a commit. After an error the run must end.
func (t *Task) Put(e *Entry, past Past) error {
	if e.Hash < t.setup.Range.First || e.Hash > t.setup.Range.Last {
		return fmt.Errorf("task %d wrote to its state %q under the hash %#x, which belongs to another task", t.setup.ID, t.stackOf(e.State).state, e.Hash)
	}
	s := t.stackOf(e.State)
	if s.filling == nil {
		s.filling = &buffer{slots: make([]slot, 0, s.lastSlots+s.lastSlots/8)}
	}
	t.filling += s.filling.add(e)
	t.unpaced += int64(table.LeastSize(e))
	s.writes++
	if past != Absent {
		s.filling.hiding++
	}
	if past == WrittenLast {
		s.rewrites++
	}
	if t.filling >= t.worker.taskLimit || t.unpaced >= t.worker.taskLimit/pacesPerBuffer {
		return t.keepPace()
	}
	return nil
}

// Write is [Task.Put] for several entries, in any order, whose pasts are unknown.
func (t *Task) Write(entries []Entry) error {
	for i := range entries {
		if err := t.Put(&entries[i], Unknown); err != nil {
			return err
		}
	}
	return nil
}

// Seal puts all writes so far into a checkpoint, and no later one. It never waits. The values become the store's.
func (t *Task) Seal(checkpoint, watermark int64, values manifest.ValueChanges) {
	w := t.worker
	w.mu.Lock()
	t.queueBuffers()
	var unused []*file
	for _, s := range t.stacks {
		// The last checkpoint needs those layers until it has been collected.
		if s.rewrites == s.lastWrites && s.rewrites > 0 && w.collected >= t.sealed {
			unused = append(unused, w.dropPieces(s.removeWrittenAfter(t.sealedBefore))...)
		}
		s.writes, s.rewrites, s.lastWrites = 0, 0, s.writes
	}
	t.sealed, t.sealedBefore = checkpoint, t.sealed
	t.seals[checkpoint] = seal{watermark, values}
	w.mu.Unlock()
	w.discard(unused)
}

// removeWrittenAfter takes out the layers that hold only what was written between a checkpoint and the next, and returns
// their pieces. It is for when all of that has been written again, so that a merge would keep nothing. The caller holds the lock.
func (s *stack) removeWrittenAfter(checkpoint int64) (removed []*piece) {
	var rest []*layer
	for _, l := range s.snapshot() {
		if l.after == checkpoint && l.since == checkpoint && l.buffer == nil && !l.merging {
			removed = append(removed, l.pieces...)
		} else {
			rest = append(rest, l)
		}
	}
	s.set(rest)
	return removed
}

// keepPace hands full buffers over before the barrier, and waits until the task may write more.
func (t *Task) keepPace() error {
	w := t.worker
	end := w.setup.Stalled(t.setup.ID)
	defer end()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pace.wrote(t.unpaced)
	t.unpaced = 0
	mustWait := w.isOutrun
	if t.filling >= w.taskLimit {
		t.queueBuffers()
		mustWait = t.mustWait
	}
	w.waitingTasks.Add(1)
	defer w.waitingTasks.Add(-1)
	return w.await(w.ctx, func() bool { return !mustWait() })
}

// mustWait reports whether the task is too far ahead of writing or merging. The caller holds the lock.
func (t *Task) mustWait() bool {
	if w := t.worker; w.queued > w.queueLimit || w.isOutrun() {
		return true
	}
	for _, s := range t.stacks {
		if s.depth() > maxLayers {
			return true
		}
	}
	return false
}

// queueBuffers makes layers of the filling buffers, to be written. The caller holds the lock.
func (t *Task) queueBuffers() {
	for _, s := range t.stacks {
		if b := s.filling; b != nil {
			s.set(slices.Concat([]*layer{{buffer: b, after: t.sealed, since: t.sealed, hiding: b.hiding}}, s.snapshot()))
			s.filling, s.lastSlots, s.changedAt = nil, max(len(b.slots), s.lastSlots/2), t.worker.now()
		}
	}
	t.worker.queued += t.filling
	t.filling = 0
	t.worker.changed.Broadcast()
}

func (t *Task) stackOf(state string) *stack {
	if t.recent == nil || t.recent.state != state {
		t.recent = t.stacks[state]
	}
	if t.recent == nil {
		t.recent = t.addStack(state)
	}
	return t.recent
}

// addStack copies the name, so that the entry which it came from can stay on its caller's stack.
func (t *Task) addStack(name string) *stack {
	state := strings.Clone(name)
	s := newStack(state, nil)
	s.changedAt = t.worker.now()
	t.worker.mu.Lock()
	defer t.worker.mu.Unlock()
	t.stacks[state] = s
	t.worker.stacks = append(t.worker.stacks, s)
	return s
}
