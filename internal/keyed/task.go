package keyed

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/store"
)

var errClosed = errors.New("state was used after its task had stopped: a key or a context is good only during the call that was given it")

// A Task is one task's state in one run. Its methods are for the task's goroutine, unless they say otherwise.
//
// A failure to read, write or encode is final, since the cache may then be ahead of the store. A user's call panics with
// it, the engine's calls return it from then on, and no further checkpoint is sealed.
type Task struct {
	setup     store.TaskSetup
	store     *store.Task
	worker    *Worker
	isChecked bool
	// restored is the number of the checkpoint that the run began with, and watermark the component's in it.
	restored, watermark int64
	// lags are the component's in that checkpoint.
	lags []manifest.Lag

	kept   []kept
	states []*cache
	timers []*timers
	tables []*table
	// hearGivenUp are the functions of [Task.WhenGivenUp].
	hearGivenUp []func(Firing, Clock)

	// held is the task's part of the worker's account.
	held              atomic.Int64
	edits             atomic.Uint64
	isDirty, isFrozen atomic.Bool
	isClosed          atomic.Bool
	sharedReads       atomic.Uint64
	copiesReads       atomic.Bool
	// isInCall is set while a user's call works on keyed state, to notice a second goroutine.
	isInCall atomic.Bool
	census   census

	// mu guards the rest, and all cells apart from their values. It lets a bolt's own goroutine emit, and so call Finish.
	mu  sync.Mutex
	err error
	// epoch is that of the dirty cells. It starts at 1, and grows at each barrier.
	epoch uint32
	turn  uint32
	// period starts at 1, and grows at each seal.
	period uint32
	// seal is what will complete the checkpoint, while isFrozen.
	seal seal
	// slicedAt is when frozen cells were last written between batches, and unyielded how long that has taken since the task gave way.
	slicedAt  time.Time
	unyielded time.Duration
	// unsettled is the memory that the account has not been told of.
	unsettled  int64
	serial     uint64
	retries    []store.Key
	hasRetries bool // that retries lists all that the store has
	// These are scratch space.
	encoded, id []byte
	ring        []*cell
	ruler       schema.Ruler
}

type kept struct {
	*Declaration
	part any
}

type seal struct {
	checkpoint, watermark int64
	values                manifest.ValueChanges
}

func newTask(s Setup, setup store.TaskSetup, w *Worker) *Task {
	t := &Task{
		setup: setup, store: s.Store.Task(setup.ID), worker: w, isChecked: s.Program.IsChecked, epoch: 1, turn: 1, period: 1,
		restored: s.Restored.Number, watermark: s.Restored.Components[setup.Component].Watermark,
		lags: s.Restored.Components[setup.Component].Lags,
	}
	for _, d := range s.Program.Declarations[setup.Component] {
		t.kept = append(t.kept, kept{d, d.open(t)})
	}
	return t
}

// Range returns the hashes of the keys that t owns.
func (t *Task) Range() keyspace.Range { return t.setup.Range }

// Edits returns a count that grows with each edit of a value, a timer or a table. Any goroutine may ask.
func (t *Task) Edits() uint64 { return t.edits.Load() }

// SharedReads returns a count that grows with each read of a cached value that has a slice, a map or a pointer in it.
// Through those a user can change the state without an edit, unless the task copies its reads.
func (t *Task) SharedReads() uint64 { return t.sharedReads.Load() }

// CopyReads says whether the user is to be given a copy of such a value, which costs encoding and decoding it.
func (t *Task) CopyReads(isOn bool) { t.copiesReads.Store(isOn) }

// noteSharedRead counts one, and reports whether it must be a copy.
func (t *Task) noteSharedRead() (mustCopy bool) {
	t.sharedReads.Add(1)
	return t.copiesReads.Load()
}

// IsDirty reports whether anything has been edited since the last [Task.Freeze]. Any goroutine may ask.
func (t *Task) IsDirty() bool { return t.isDirty.Load() }

func (t *Task) edited() {
	t.edits.Add(1)
	if !t.isDirty.Load() {
		t.isDirty.Store(true)
	}
}

// Freeze puts the state as it is now into a checkpoint, with all the tuples that await a retry. The store's task is sealed
// once [Task.Work] or [Task.Finish] has written all that is frozen, or at once if nothing is. They also return any error.
func (t *Task) Freeze(checkpoint, watermark int64, retries []Retry) {
	_ = t.do(func() {
		t.finish()
		t.endTurn()
		for _, s := range t.states {
			s.compact()
		}
		t.writeRetries(retries)
		t.seal = seal{checkpoint, watermark, t.takeTableChanges()}
		for _, s := range t.states {
			s.freeze()
		}
		t.epoch++
		t.isDirty.Store(false)
		t.isFrozen.Store(true)
		// Most tasks have little or nothing to write, and need not wait for Work.
		for range len(t.states) + 1 {
			t.writeFrozen()
		}
	})
}

// Work is called between batches. It writes some frozen cells, and keeps the task within its memory. More says that frozen
// cells are left.
//
// It writes for half as long as the task has worked since the last call, and at most for about limit. So tuples keep two
// thirds of the task's time, however small their batches are, and an idle task looks at its input every few microseconds.
func (t *Task) Work(limit time.Duration) (more bool, err error) {
	mustYield := false
	err = t.do(func() {
		t.endTurn()
		if t.isFrozen.Load() {
			mustYield = t.writeSlice(limit)
		}
		t.relieve()
		if t.census.isWanted.Load() && !t.isFrozen.Load() {
			t.takeCensus()
		}
	})
	if mustYield {
		runtime.Gosched()
	}
	return err == nil && t.isFrozen.Load(), err
}

// longestTurn is how long a task that writes frozen cells keeps its processor from other goroutines.
const longestTurn = 500 * time.Microsecond

// writeSlice writes frozen cells for a while, and reports whether it is other goroutines' turn.
func (t *Task) writeSlice(limit time.Duration) (mustYield bool) {
	start := time.Now()
	limit = min(limit, start.Sub(t.slicedAt)/2)
	for t.writeFrozen() && time.Since(start) < limit {
		continue
	}
	t.slicedAt = time.Now()
	t.unyielded += t.slicedAt.Sub(start)
	if t.unyielded < longestTurn {
		return false
	}
	t.unyielded = 0
	return true
}

// Finish writes all that is frozen. Any goroutine may call it, also during a user's call.
func (t *Task) Finish() error {
	if !t.isFrozen.Load() {
		return nil
	}
	return t.do(t.finish)
}

func (t *Task) finish() {
	for t.writeFrozen() {
		continue
	}
}

// writeFrozen writes a few frozen cells, and reports whether there were any. If not, it seals the checkpoint.
func (t *Task) writeFrozen() bool {
	if !t.isFrozen.Load() {
		return false
	}
	for _, s := range t.states {
		if s.writeFrozen() {
			return true
		}
	}
	t.store.Seal(t.seal.checkpoint, t.seal.watermark, t.seal.values)
	t.seal = seal{}
	t.period++
	t.isFrozen.Store(false)
	return false
}

func (t *Task) endTurn() {
	for _, s := range t.states {
		s.endTurn()
	}
	if t.isChecked {
		for _, table := range t.tables {
			table.verify()
		}
	}
	t.turn++
}

// do runs one of the engine's calls. A panic in it is a failure of [Task.must], or comes from a user's marshalling.
func (t *Task) do(call func()) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.problem(); err != nil {
		return err
	}
	defer func() {
		if cause := recover(); cause != nil && t.err == nil {
			t.err = fmt.Errorf("the state of %q: panic: %v", t.setup.Component, cause)
		}
		err = t.err
		if err != nil {
			t.isFrozen.Store(true) // so that Finish reports it too
		}
	}()
	call()
	return nil
}

func (t *Task) problem() error {
	if t.isClosed.Load() {
		return errClosed
	}
	return t.err
}

// must makes an error final, and panics with it.
func (t *Task) must(state string, err error) {
	if err != nil {
		t.err = fmt.Errorf("state %q of %q: %w", state, t.setup.Component, err)
		panic(t.err)
	}
}

// enter begins a user's call on keyed state. The caller defers [Task.leave], and then calls [Task.admit].
func (t *Task) enter() {
	if !t.isInCall.CompareAndSwap(false, true) {
		panic(fmt.Sprintf("two goroutines use the state of %q at once: only the one that runs its methods may", t.setup.Component))
	}
	t.mu.Lock()
}

func (t *Task) leave() {
	t.mu.Unlock()
	t.isInCall.Store(false)
}

// admit readies t for a call that may add to the cache. No cell may be in hand, unless it is pinned.
func (t *Task) admit() {
	if err := t.problem(); err != nil {
		panic(err)
	}
	if t.unsettled >= settleBytes {
		t.relieve()
	}
}

// outside runs the body of a user's loop, which may use the state itself.
func (t *Task) outside(body func() bool) bool {
	t.leave()
	defer t.enter()
	return body()
}

// partOf returns t's part of a state.
func (t *Task) partOf(d *Declaration) any {
	if d == nil {
		panic("this state is a zero value: make it with one of package state's New functions")
	}
	if t == nil {
		panic(fmt.Sprintf("state %q was given a zero Key: get one from state.KeyOf", d.Name()))
	}
	for i := range t.kept {
		if t.kept[i].Declaration == d {
			return t.kept[i].part
		}
	}
	panic(fmt.Sprintf("%q does not keep this state %q: make the handle once, and give it to Keeps where the component is added",
		t.setup.Component, d.Name()))
}

func (t *Task) write(entry *store.Entry, past store.Past) {
	t.must(entry.State, t.store.Put(entry, past))
}

// appendSerial adds 16 bytes that sort after all that this task has made, and after all in the checkpoint that it began with:
// those were made by runs that began with earlier ones.
func (t *Task) appendSerial(dst []byte) []byte {
	t.serial++
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(t.restored)), t.serial)
}
