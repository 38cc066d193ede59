package store

import (
	"fmt"
	"iter"
	"slices"

	"github.com/galestream/gale/internal/manifest"
)

// maxLayers is how many layers a stack may have before its writer waits for merges.
const maxLayers = 48

// A Task is one task's state. Only that task's goroutine may call its methods. Deleted and expired entries are never
// returned, and the bytes of those that are returned stay valid, but must not be changed.
type Task struct {
	worker  *Worker
	setup   TaskSetup
	filling int64 // bytes in the stacks' filling buffers

	// These are changed only by the task, and under Worker.mu.
	stacks map[string]*stack
	sealed int64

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

// Write copies entries, in any order, into the state. Of two with one key the later wins. It waits while writing or merging
// is too far behind, but never for another task or a commit. After an error the run must end.
func (t *Task) Write(entries []Entry) error {
	var s *stack
	for i := range entries {
		e := &entries[i]
		if e.Hash < t.setup.Range.First || e.Hash > t.setup.Range.Last {
			return fmt.Errorf("task %d wrote to its state %q under the hash %#x, which belongs to another task", t.setup.ID, e.State, e.Hash)
		}
		if s == nil || s.state != e.State {
			s = t.stackOf(e.State)
		}
		if s.filling == nil {
			s.filling = &buffer{}
		}
		t.filling += s.filling.add(e)
		if t.filling < t.worker.taskLimit {
			continue
		}
		if err := t.spill(); err != nil {
			return err
		}
	}
	return nil
}

// Seal puts all writes so far into a checkpoint, and no later one. It never waits. The values become the store's.
func (t *Task) Seal(checkpoint, watermark int64, values manifest.ValueChanges) {
	t.worker.mu.Lock()
	defer t.worker.mu.Unlock()
	t.queueBuffers()
	t.sealed = checkpoint
	t.seals[checkpoint] = seal{watermark, values}
}

// spill hands the buffers over before the barrier, and waits until there is room for more.
func (t *Task) spill() error {
	w := t.worker
	end := w.setup.Stalled(t.setup.ID)
	defer end()
	w.mu.Lock()
	defer w.mu.Unlock()
	t.queueBuffers()
	return w.await(w.ctx, func() bool { return !t.mustWait() })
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
		if s.filling != nil {
			s.set(slices.Concat([]*layer{{buffer: s.filling, after: t.sealed}}, s.snapshot()))
			t.worker.pace.wrote(s.filling.stored())
			s.filling = nil
		}
	}
	t.worker.queued += t.filling
	t.filling = 0
	t.worker.changed.Broadcast()
}

func (t *Task) stackOf(state string) *stack {
	if s := t.stacks[state]; s != nil {
		return s
	}
	s := newStack(state, nil)
	t.worker.mu.Lock()
	defer t.worker.mu.Unlock()
	t.stacks[state] = s
	t.worker.stacks = append(t.worker.stacks, s)
	return s
}
