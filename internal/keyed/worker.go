// Package keyed keeps each task's state as Go values, in a cache over package store.
//
// An entry of the cache is a cell. A cell that has been edited is dirty, so a hot key is encoded only once for each
// checkpoint. A barrier makes the dirty cells frozen, which takes no time. They are then written to the store between
// batches, or just before they are touched, and when the last one has been the task seals the checkpoint. Until then nothing
// newer is written. Dirty and frozen cells together are the unwritten ones.
//
// A turn is the time between two calls of Work, Freeze or PopTimer, so each call of a user's code lies within one. A cell whose
// address the user has been given is pinned in the cache until the turn ends.
//
//   - task.go is what the engine calls, with retries.go, and memory.go keeps the task within its budget
//   - cache.go holds one state's cells: in the slab of cell.go, found through index.go, and by key through groups.go
//   - walk.go merges the cells with the store's entries, and watch.go checks their use in tests
//   - value.go, collection.go, timer.go and table.go are what topology/state calls, and typed.go the little that knows their types
//   - declaration.go says what a component keeps, and upgrade.go converts what an earlier program stored
package keyed

import (
	"context"
	"fmt"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store"
)

// A Program is the code behind a graph's states.
type Program struct {
	// Declarations are by component.
	Declarations map[string][]*Declaration
	// IsChecked makes a task fail if a value in its state is changed without an edit. That is slow, and meant for tests.
	IsChecked bool
	// Opened, if set, is shown the worker of each run before any task uses it.
	Opened func(*Worker)
}

// A Setup describes one run of one worker.
type Setup struct {
	// Store stays the caller's to close. Tasks and Restored are those that it was opened with.
	Store    *store.Worker
	Tasks    []store.TaskSetup
	Restored *manifest.Manifest
	Program  Program
	Budget   *budget.Budget
	// Upgraded, if set, is called for each value that [Open] has converted.
	Upgraded func()
}

// A Worker is the state of one run of one worker.
type Worker struct {
	tasks map[int]*Task
	// keyed are the tasks that have caches, which all share the account.
	keyed   []*Task
	account *budget.Account
}

// Open readies the tasks' state. It reads only what it must upgrade.
func Open(ctx context.Context, s Setup) (*Worker, error) {
	if s.Restored == nil {
		s.Restored = &manifest.Manifest{}
	}
	w := &Worker{tasks: map[int]*Task{}, account: s.Budget.Open(budget.Third)}
	for _, task := range s.Tasks {
		t := newTask(s, task, w)
		w.tasks[task.ID] = t
		if len(t.states) > 0 {
			w.keyed = append(w.keyed, t)
		}
		if err := t.restore(ctx, s.Restored.Components[task.Component], s.Upgraded); err != nil {
			w.Close()
			return nil, fmt.Errorf("restoring the state of %q: %w", task.Component, err)
		}
	}
	if s.Program.Opened != nil {
		s.Program.Opened(w)
	}
	return w, nil
}

// Task returns one of the setup's tasks, or nil.
func (w *Worker) Task(id int) *Task { return w.tasks[id] }

// Close gives the memory back to the budget. Any later use of the state fails.
func (w *Worker) Close() {
	for _, t := range w.tasks {
		t.isClosed.Store(true)
	}
	w.account.Close()
}
