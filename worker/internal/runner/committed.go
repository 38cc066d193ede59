package runner

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/queries"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/store"
)

// errNotNow says that a query cannot be answered truly yet, and should be asked again.
var errNotNow = errors.New("the state cannot be read just now")

// committedState is what a run's queries read: the worker's share of the last checkpoint that it knows to be committed.
// No task has a part in that, and no rollback undoes it. Any goroutine may call answer, and only the participant's loop the rest.
type committedState struct {
	store   *store.Worker
	queries []queries.Queryable
	// isOnTrial is the runner's.
	isOnTrial *atomic.Bool
	latest    atomic.Pointer[committedView]
	// open is the worker's part of a checkpoint whose commit it has not heard of, or nil.
	open atomic.Pointer[manifest.Part]
}

type committedView struct {
	*store.View
	checkpoint int64
	// outdated has the states that are stored as another type than the program's, until its first commit.
	outdated map[store.Holding]bool
}

// newCommittedState starts from the checkpoint that was restored, which may be nil.
func (r *run) newCommittedState(restored *manifest.Manifest, tasks []store.TaskSetup) *committedState {
	c := &committedState{store: r.store, queries: r.setup.Plan.Queries, isOnTrial: &r.participant.isOnTrial}
	if restored == nil {
		restored = new(manifest.Manifest)
	}
	tables, outdated := map[store.Holding][]manifest.Table{}, map[store.Holding]bool{}
	for _, task := range tasks {
		stored := restored.Components[task.Component]
		for _, state := range c.statesOf(task.Component) {
			holding := store.Holding{Task: task.ID, State: state.Name}
			tables[holding] = stored.Tables[state.Name]
			isOther := func(s graph.State) bool { return s.Name == state.Name && !bytes.Equal(s.Schema, state.Schema) }
			if slices.ContainsFunc(stored.States, isOther) {
				outdated[holding] = true
			}
		}
	}
	c.latest.Store(&committedView{c.store.NewView(nil, tables), restored.Number, outdated})
	return c
}

func (c *committedState) statesOf(component string) (states []graph.State) {
	for _, q := range c.queries {
		if q.Component == component {
			states = append(states, q.State)
		}
	}
	return states
}

// needsCommit reports whether some queries must wait for the run's first commit.
func (c *committedState) needsCommit() bool { return len(c.latest.Load().outdated) > 0 }

// await notes the part that is about to be sent to the coordinator.
func (c *committedState) await(part manifest.Part) { c.open.Store(&part) }

// commit makes the open part the one that is read.
func (c *committedState) commit() {
	part := c.open.Load()
	tables := map[store.Holding][]manifest.Table{}
	for _, task := range part.Tasks {
		for _, state := range c.statesOf(task.Component) {
			tables[store.Holding{Task: task.ID, State: state.Name}] = task.Tables[state.Name]
		}
	}
	c.latest.Store(&committedView{View: c.store.NewView(c.latest.Load().View, tables), checkpoint: part.Number})
	c.open.Store(nil)
}

// answer reads a key of a local task.
func (c *committedState) answer(q *queries.Queryable, task int, key queries.Key, asStored bool) (string, error) {
	view := c.latest.Load()
	// New code that starts without state may yet fail its trial, and then the old state is back.
	mayBeUndone := view.checkpoint == 0 && c.isOnTrial.Load()
	if mayBeUndone || view.outdated[store.Holding{Task: task, State: q.State.Name}] {
		return "", errNotNow
	}
	pieces, err := view.read(q, task, key)
	if unreadable, is := errors.AsType[readError](err); is {
		// The view's files are swept once a later checkpoint has been committed, which this worker may not know yet.
		if c.open.Load() != nil || c.latest.Load() != view {
			return "", errNotNow
		}
		return "", calls.Errorf(calls.Internal, "cannot read %s: %v", q.Name, unreadable)
	}
	if err != nil {
		return "", err
	}
	return q.Answer(pieces, view.checkpoint, asStored)
}

// A readError is the disk's fault, and not the caller's.
type readError struct{ error }

func (v *committedView) read(q *queries.Queryable, task int, key queries.Key) (pieces []schema.Piece, _ error) {
	size := 0
	for entry, err := range v.ScanKey(task, store.Key{State: q.State.Name, Hash: key.Hash, Key: key.Bytes}) {
		if err != nil {
			return nil, readError{err}
		}
		size += len(entry.Subkey) + len(entry.Value)
		if size > queries.MaxAnswerBytes {
			return nil, fmt.Errorf("%s has more than %d bytes for that key, which is all that a query returns: use `storm state get`",
				q.Name, queries.MaxAnswerBytes)
		}
		pieces = append(pieces, schema.Piece{Subkey: entry.Subkey, Value: entry.Value})
	}
	if len(pieces) > 0 {
		return pieces, nil
	}
	sample, hasAny, err := v.First(store.Holding{Task: task, State: q.State.Name})
	if err != nil {
		return nil, readError{err}
	}
	if !hasAny {
		return nil, nil
	}
	return nil, q.CheckLike(key, sample.Key)
}
