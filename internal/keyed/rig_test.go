package keyed

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/testenv/storetest"
	"github.com/galestream/gale/internal/value"
)

const (
	component = "bolt"
	ample     = 1 << 30
)

// A rig is one component in one worker, over the real store.
type rig struct {
	t         testing.TB
	files     storetest.Folder
	memory    int64
	isChecked bool
	declared  []*Declaration
	committed *manifest.Manifest
	run       int64

	store  *store.Worker
	worker *Worker
	tasks  []*Task
}

func newRig(t testing.TB, memory int64, states ...Declarer) *rig {
	r := &rig{t: t, files: storetest.Folder(t.TempDir()), memory: memory, committed: &manifest.Manifest{}}
	t.Cleanup(r.stop)
	r.declare(states...)
	return r.restart(1)
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// declare sets the states of the next run.
func (r *rig) declare(states ...Declarer) *rig {
	r.declared = nil
	for _, s := range states {
		r.declared = append(r.declared, DeclarationOf(s))
	}
	return r
}

func (r *rig) states() (states []graph.State) {
	for _, d := range r.declared {
		state, err := d.State()
		r.check(err)
		states = append(states, state)
	}
	slices.SortFunc(states, func(a, b graph.State) int { return strings.Compare(a.Name, b.Name) })
	return states
}

func (r *rig) stop() {
	if r.worker != nil {
		r.worker.Close()
	}
	if r.store != nil {
		r.store.Close()
	}
	r.worker, r.store, r.tasks = nil, nil, nil
}

// restart begins a new run from the last commit.
func (r *rig) restart(tasks int) *rig {
	r.t.Helper()
	r.check(r.tryRestart(tasks))
	return r
}

func (r *rig) tryRestart(tasks int) (err error) {
	r.stop()
	r.run++
	var setups []store.TaskSetup
	for i := range tasks {
		setups = append(setups, store.TaskSetup{ID: i + 1, Component: component, Range: keyspace.RangeOf(i, tasks), States: r.states()})
	}
	r.store, err = store.Open(r.t.Context(), store.Setup{
		Files: r.files, Run: r.run, Writer: 1, Restored: r.committed, Tasks: setups, Memory: max(r.memory/8, 1<<20),
	})
	r.check(err)
	r.worker, err = Open(r.t.Context(), Setup{
		Store: r.store, Tasks: setups, Restored: r.committed, Budget: budget.New(r.memory),
		Program: Program{Declarations: map[string][]*Declaration{component: r.declared}, IsChecked: r.isChecked},
	})
	for i := 0; i < tasks && err == nil; i++ {
		r.tasks = append(r.tasks, r.worker.Task(i+1))
	}
	return err
}

func (r *rig) key(n int) Key {
	encoded, _ := value.Append(nil, int64(n))
	hash := value.Hash(0, encoded)
	return NewKey(r.tasks[keyspace.Owner(hash, len(r.tasks))], hash, encoded)
}

func numberOf(key []byte) int { return int(value.Value(key).Int()) }

func (r *rig) work() {
	r.t.Helper()
	for _, task := range r.tasks {
		_, err := task.Work(0)
		r.check(err)
	}
}

func (r *rig) freeze() {
	for _, task := range r.tasks {
		task.Freeze(r.committed.Number+1, 0, nil)
	}
}

// commit completes the checkpoint that the tasks have frozen.
func (r *rig) commit() {
	r.t.Helper()
	for _, task := range r.tasks {
		r.check(task.Finish())
	}
	number := r.committed.Number + 1
	part, err := r.store.Collect(r.t.Context(), number)
	r.check(err)
	header := manifest.Header{Run: r.run, Number: number, States: map[string][]graph.State{component: r.states()}}
	r.committed, err = manifest.Combine(r.committed, header, []manifest.Part{part})
	r.check(err)
	r.store.Committed(number)
}

func (r *rig) checkpoint() *rig {
	r.t.Helper()
	r.freeze()
	r.commit()
	return r
}

func wantPanic(t *testing.T, text string, call func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := fmt.Sprint(recover()); !strings.Contains(got, text) {
			t.Errorf("got the panic %s; want %q", got, text)
		}
	}()
	call()
}

func wantText(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("got %s; want %s", text, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got the error %v; want %q", err, text)
	}
}

func first[A, B any](a A, _ B) A  { return a }
func second[A, B any](_ A, b B) B { return b }
