// Package store keeps a worker's state as bytes, in immutable sorted tables which are also its checkpoints.
//
// Each state of each task is a stack of layers, in which a newer one hides an older. A layer begins as a buffer in memory,
// is written as tables, and is later merged with its neighbours. Tasks only append to buffers. One goroutine sorts and writes
// them, and two merge.
//
//   - task.go is what a task calls, buffer.go where its writes go, and sort.go how they get in order
//   - stack.go, scan.go and walk.go read the layers, and reader.go does so for tools
//   - flush.go and merge.go write files through output.go, plan.go decides what to merge, and step.go how much at a time
//   - pace.go decides when tasks wait for that work, and when it gives way to them
//   - collect.go makes the worker's part of a checkpoint
//   - file.go opens, repairs and forgets files, and retry.go outlasts a full disk
//
// Every layer knows after which checkpoint it was written, and is in all later ones. Layers are merged only if no checkpoint
// that is still to be collected lies between them.
//
// Worker.mu guards all changes to stacks and files, and is never held during I/O. Reading takes no lock: it uses a snapshot
// of the stack, and starts over if a merge has taken its files away.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store/table"
)

type (
	// A Key names an entry. Keys are sorted by their fields, in order.
	Key = table.Key
	// An Entry is a key's value, or its deletion.
	Entry = table.Entry
)

// Files is where one topology's files are kept. It must be safe for concurrent use.
type Files interface {
	// Dir returns the local folder, which a worker writes and reads directly.
	Dir() string
	// Keep syncs, sums and copies a file that is complete in Dir. It makes one attempt, which is repeated unless it
	// fails with [manifest.ErrUnsynced].
	Keep(ctx context.Context, name string) (manifest.File, error)
	// Fetch makes a file present in Dir. It is cheap if the file is there with the right size.
	Fetch(ctx context.Context, f manifest.File) error
	// Refetch replaces a damaged local file with a copy whose sum is right.
	Refetch(ctx context.Context, f manifest.File) error
}

// A Setup describes one run of one worker.
type Setup struct {
	Files Files
	Run   int64
	// Writer is the worker's lowest task id.
	Writer int
	// Restored is the checkpoint from which the run starts, or nil.
	Restored *manifest.Manifest
	// Tasks are those that will seal every checkpoint.
	Tasks []TaskSetup

	// Memory bounds the buffers, indexes and filters together. Zero is [DefaultMemory].
	Memory int64
	// Changed, if set, is called when a merge has left files that only another checkpoint can free, or has found damage
	// that Collect will report. It must not block.
	Changed func()
	// Stalled, if set, is told of the tasks that begin to wait for writing, for merging, or for a file to be fetched
	// again. What it returns is called when that wait ends. Neither may block.
	Stalled func(tasks ...int) (end func())
	// Now is the clock by which entries expire. Nil is time.Now.
	Now func() time.Time
}

// A TaskSetup describes one of the worker's tasks.
type TaskSetup struct {
	ID        int
	Component string
	Range     keyspace.Range
	States    []graph.State
}

// DefaultMemory is that of a [Setup] which gives none.
const DefaultMemory = 96 << 20

// transfers is how many files are fetched or kept at once.
const transfers = 4

// limits are fixed, except in tests.
type limits struct {
	fileBytes int64
	openFiles int
	retry     time.Duration // the first pause after a failure to write or keep a file
	create    func(path string) (writable, error)
}

var defaultLimits = limits{fileBytes: 64 << 20, openFiles: 256, retry: 50 * time.Millisecond, create: createFile}

var errClosed = errors.New("the store is closed")

// A Worker is the store of one run of one worker. Its methods are safe for concurrent use.
type Worker struct {
	setup   Setup
	limits  limits
	ctx     context.Context // ends with the run, at Close, or with damage that cannot be repaired
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
	cache   *table.Cache
	handles handles
	tasks   map[int]*Task
	// A third of the memory is for the cache, a third for buffers that wait to be written, and the rest is shared among
	// the buffers that tasks are filling.
	queueLimit, taskLimit int64
	// waitingTasks counts those that wait for writing or merging.
	waitingTasks atomic.Int64

	mu        sync.Mutex
	changed   *sync.Cond // of anything below, or of ctx
	stacks    []*stack
	files     map[string]*file // those that hold a layer's table, or are being written
	serial    int64            // of the next file
	queued    int64            // bytes of buffers that wait to be written
	wanted    int64            // the last checkpoint whose buffers Collect has asked for
	collected int64
	committed int64
	merges    merges
	pace      pace
	problems  map[string]error // by what is being retried
}

// Open fetches the files that the tasks need, if they are not here yet, but reads none. The context is the run's: when it
// ends, so does all work in the background and all waiting.
func Open(ctx context.Context, s Setup) (*Worker, error) { return open(ctx, s, defaultLimits) }

func open(ctx context.Context, s Setup, l limits) (*Worker, error) {
	w := newWorker(ctx, s, l)
	if err := w.fetch(); err != nil {
		w.Close()
		return nil, err
	}
	w.running.Go(w.wakeAtEnd)
	w.running.Go(w.flushLoop)
	for range mergers {
		w.running.Go(w.mergeLoop)
	}
	w.running.Go(w.watchTime)
	return w, nil
}

func newWorker(ctx context.Context, s Setup, l limits) *Worker {
	s.Memory = cmp.Or(s.Memory, DefaultMemory)
	s.Restored = cmp.Or(s.Restored, &manifest.Manifest{})
	if s.Now == nil {
		s.Now = time.Now
	}
	if s.Changed == nil {
		s.Changed = func() {}
	}
	if s.Stalled == nil {
		s.Stalled = func(...int) func() { return func() {} }
	}
	keyed := 0
	for _, task := range s.Tasks {
		if slices.ContainsFunc(task.States, func(state graph.State) bool { return state.Kind.IsKeyed() }) {
			keyed++
		}
	}
	restored := s.Restored.Number
	w := &Worker{
		setup: s, limits: l, cache: table.NewCache(s.Memory / 3), handles: handles{limit: l.openFiles},
		queueLimit: s.Memory / 3, taskLimit: s.Memory / 3 / int64(max(keyed, 2)),
		tasks: map[int]*Task{}, files: map[string]*file{}, problems: map[string]error{},
		serial: 1, wanted: restored, collected: restored, committed: restored,
	}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.changed = sync.NewCond(&w.mu)
	for _, task := range s.Tasks {
		w.tasks[task.ID] = w.restoreTask(task)
	}
	return w
}

func (w *Worker) restoreTask(s TaskSetup) *Task {
	t := &Task{worker: w, setup: s, stacks: map[string]*stack{}, sealed: w.collected, seals: map[int64]seal{}}
	component := w.setup.Restored.Components[s.Component]
	for state, tables := range component.Tables {
		if component.IsDropped(state, s.States) {
			continue
		}
		t.stackOf(state).set(layersOf(tables, s.Range, w.restorePiece))
	}
	return t
}

func (w *Worker) restorePiece(t manifest.Table) *piece {
	if w.files[t.File] == nil {
		kept, _ := w.setup.Restored.File(t.File)
		w.files[t.File] = &file{worker: w, name: t.File, size: kept.Size, kept: &kept, named: true}
	}
	return w.files[t.File].addPiece(t)
}

func (w *Worker) fetch() error {
	group, ctx := errgroup.WithContext(w.ctx)
	group.SetLimit(transfers)
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		kept := *w.files[name].kept
		group.Go(func() error {
			if err := w.setup.Files.Fetch(ctx, kept); err != nil {
				return fmt.Errorf("fetching the state's file %s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// Task returns one of the setup's tasks, or nil.
func (w *Worker) Task(id int) *Task { return w.tasks[id] }

// Close stops the work in the background, and closes the files. It deletes those that no checkpoint has named, so that
// runs which keep failing cannot fill the disk between two sweeps.
func (w *Worker) Close() {
	w.cancel(errClosed)
	w.running.Wait()
	w.handles.closeAll()
	w.mu.Lock()
	files := slices.Collect(maps.Values(w.files))
	w.mu.Unlock()
	w.discard(files)
}

func (w *Worker) now() int64 { return w.setup.Now().UnixMilli() }

func (w *Worker) wakeAtEnd() {
	<-w.ctx.Done()
	w.wake()
}

func (w *Worker) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed.Broadcast()
}

// await waits until isReady, or returns why ctx has ended. The caller holds the lock, and sees to it that the end of ctx wakes it.
func (w *Worker) await(ctx context.Context, isReady func() bool) error {
	for ctx.Err() == nil && !isReady() {
		w.changed.Wait()
	}
	return context.Cause(ctx)
}
