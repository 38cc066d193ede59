package windowing

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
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

// An instance is an engine of either kind, whose records are numbers.
type instance interface {
	Add(key keyed.Key, at int64, record int) (isLate bool, err error)
	Ring(*flow.Timer) (isOwn bool, err error)
	Advance(time.Time)
}

// A rig does for one bolt what a worker would, over the real store.
type rig struct {
	t         testing.TB
	files     storetest.Folder
	memory    int64
	program   keyed.Program
	states    []graph.State
	open      func(*keyed.Task) instance
	committed *manifest.Manifest
	run       int64
	// givesUp, unless nil, picks the timers by event time that are poison.
	givesUp func(keyed.Firing) bool

	store     *store.Worker
	worker    *keyed.Worker
	tasks     []*keyed.Task
	instances []instance
}

func newRig(t testing.TB, memory int64, states []keyed.Declarer, open func(*keyed.Task) instance) *rig {
	r := &rig{t: t, files: storetest.Folder(t.TempDir()), memory: memory, open: open, committed: &manifest.Manifest{}}
	r.program.Declarations = map[string][]*keyed.Declaration{}
	for _, s := range states {
		declaration := keyed.DeclarationOf(s)
		state, err := declaration.State()
		r.check(err)
		r.states = append(r.states, state)
		r.program.Declarations[component] = append(r.program.Declarations[component], declaration)
	}
	slices.SortFunc(r.states, func(a, b graph.State) int { return strings.Compare(a.Name, b.Name) })
	t.Cleanup(r.stop)
	r.restart(1)
	return r
}

func (r *rig) check(err error) {
	if err != nil {
		r.t.Helper()
		r.t.Fatal(err)
	}
}

func (r *rig) stop() {
	if r.worker != nil {
		r.worker.Close()
		r.store.Close()
	}
	r.worker, r.tasks, r.instances = nil, nil, nil
}

// restart begins a new run from the last commit.
func (r *rig) restart(tasks int) {
	r.stop()
	r.run++
	var setups []store.TaskSetup
	for i := range tasks {
		setups = append(setups, store.TaskSetup{ID: i + 1, Component: component, Range: keyspace.RangeOf(i, tasks), States: r.states})
	}
	var err error
	r.store, err = store.Open(r.t.Context(), store.Setup{Files: r.files, Run: r.run, Writer: 1, Restored: r.committed, Tasks: setups, Memory: 1 << 24})
	r.check(err)
	r.worker, err = keyed.Open(r.t.Context(), keyed.Setup{
		Store: r.store, Tasks: setups, Restored: r.committed, Budget: budget.New(r.memory), Program: r.program,
	})
	r.check(err)
	for i := range tasks {
		r.tasks = append(r.tasks, r.worker.Task(i+1))
		r.instances = append(r.instances, r.open(r.tasks[i]))
	}
}

func (r *rig) checkpoint() {
	number := r.committed.Number + 1
	for _, task := range r.tasks {
		task.Freeze(number, 0, nil)
		r.check(task.Finish())
	}
	part, err := r.store.Collect(r.t.Context(), number)
	r.check(err)
	header := manifest.Header{Run: r.run, Number: number, States: map[string][]graph.State{component: r.states}}
	r.committed, err = manifest.Combine(r.committed, header, []manifest.Part{part})
	r.check(err)
	r.store.Committed(number)
}

// key returns a key, with the instance that owns it.
func (r *rig) key(n int) (keyed.Key, instance) {
	hash := value.HashInt(int64(n))
	owner := keyspace.Owner(hash, len(r.tasks))
	return keyed.NewKey(r.tasks[owner], hash, value.AppendInt(nil, int64(n))), r.instances[owner]
}

func numberOf(key keyed.Key) int { return int(value.Value(key.Bytes()).Int()) }

func (r *rig) add(n int, at int64, record int) (isLate bool) {
	key, owner := r.key(n)
	isLate, err := owner.Add(key, at, record)
	r.check(err)
	_, err = key.Task.Work(0)
	r.check(err)
	return isLate
}

func (r *rig) ring(clock keyed.Clock, upTo time.Time) {
	for i, task := range r.tasks {
		for {
			due, ok, err := task.PopTimer(clock, upTo)
			r.check(err)
			if !ok {
				break
			}
			if clock == keyed.ByEventTime && r.givesUp != nil && r.givesUp(due) {
				task.GiveUp(due, clock)
				continue
			}
			_, err = r.instances[i].Ring(&flow.Timer{Firing: flow.Firing(due), IsByEnd: clock == keyed.ByEnd})
			r.check(err)
		}
	}
}

func (r *rig) advance(watermark int64) {
	r.ring(keyed.ByEventTime, time.UnixMilli(watermark))
	for _, each := range r.instances {
		each.Advance(time.UnixMilli(watermark))
	}
}

// storedEntries takes a checkpoint, and counts what is in it, by state.
func (r *rig) storedEntries() map[string]int {
	r.checkpoint()
	counts := map[string]int{}
	for i := range r.tasks {
		for _, state := range r.states {
			for _, err := range r.store.Task(i + 1).Scan(store.Key{State: state.Name}) {
				r.check(err)
				counts[state.Name]++
			}
		}
	}
	return counts
}
