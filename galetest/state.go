package galetest

import (
	"context"
	"maps"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

// Key returns one of a bolt's keys, with which the test can read and change its state through the state's own handles:
//
//	counts.Set(run.Key("count", "wind"), 41)
//	run.Emit("words", "wind")
//	got := counts.Get(run.Key("count", "wind")) // 42
//
// The values are those of the grouping's fields. What the test changes is put in a checkpoint before the run next acts, so
// a crash does not undo it. A key is good until then.
func (r *Run) Key(bolt string, values ...any) state.Key {
	r.t.Helper()
	c := r.component(bolt)
	if !c.HasKeyedState() {
		r.t.Fatalf("%q keeps no state for each key", bolt)
	}
	if len(values) != c.KeyFields() {
		r.t.Fatalf("got %d values, but a key of %q has %d", len(values), bolt, c.KeyFields())
	}
	var key keyed.Key
	for _, v := range values {
		encoded, err := value.Append(nil, v)
		if err != nil {
			r.t.Fatalf("%v cannot be in a key: %v", v, err)
		}
		key = keyed.NewKey(nil, value.Hash(key.Hash, encoded), value.AppendKey(key.Bytes(), encoded))
	}
	tasks := r.tasksOf(bolt)
	key.Task = r.state.Load().Task(tasks.First + keyspace.Owner(key.Hash, tasks.Len()))
	return state.Key(keyed.Hide(key))
}

// Context returns a context for the state of one of a component's tasks, counted from 0: for its tables, and to walk its keys.
// It is good for nothing else. See [Run.Key].
func (r *Run) Context(component string, index int) context.Context {
	r.t.Helper()
	if !r.component(component).HasState() {
		r.t.Fatalf("%q keeps no state", component)
	}
	tasks := r.tasksOf(component)
	if index < 0 || index >= tasks.Len() {
		r.t.Fatalf("%q has no task %d: it has %d, counted from 0", component, index, tasks.Len())
	}
	task := r.state.Load().Task(tasks.First + index)
	return program.WithTask(r.t.Context(), program.NewTask(program.Surroundings{ID: tasks.First + index, State: func() any { return task }}))
}

func (r *Run) tasksOf(component string) graph.Range { return r.graph.Tasks(r.conf)[component] }

func (r *Run) countEdits() (edits uint64) {
	current := r.state.Load()
	if current == nil {
		return 0
	}
	for _, tasks := range r.graph.Tasks(r.conf) {
		for id := range tasks.All() {
			if task := current.Task(id); task != nil {
				edits += task.Edits()
			}
		}
	}
	return edits
}

// keepSeeds takes a checkpoint if the test has edited state. Its barrier also wakes the tasks, which then see any new timers.
func (r *Run) keepSeeds() {
	r.t.Helper()
	if r.countEdits() != r.edits {
		r.Checkpoint()
	}
}

// Checkpoint takes a checkpoint now, and waits for its commit. Others are taken at the topology's interval, as time passes.
// Time also passes here if the checkpoint waits for a component.
func (r *Run) Checkpoint() {
	r.t.Helper()
	r.await("Checkpoint", r.local.Checkpoint)
}

// CrashTask does what the crash of any task does: the topology returns to its last checkpoint. Bolts, and spouts that keep
// tables, get new instances, and fed components emit again what came after the checkpoint. [Run.Emitted] keeps what was undone.
func (r *Run) CrashTask() {
	r.t.Helper()
	r.keepSeeds()
	r.await("CrashTask", func(ctx context.Context) error {
		r.forgetHeld()
		return r.local.RollBack(ctx)
	})
}

// CrashWorker is [Run.CrashTask] for the whole worker, so every spout, shared value and metric starts afresh too.
func (r *Run) CrashWorker() {
	r.t.Helper()
	r.keepSeeds()
	r.await("CrashWorker", func(context.Context) error { return r.reopen(r.setup) })
}

// Rescale takes a checkpoint, and starts the topology again from it with that many tasks of a component, as storm rebalance -e does.
func (r *Run) Rescale(component string, tasks int) {
	r.t.Helper()
	if r.feeders[component] != nil {
		r.t.Fatalf("%q is fed, so it has one task", component)
	}
	if reason := r.component(component).WhyTasksAreFixed(r.conf); reason != "" {
		r.t.Fatalf("the tasks of %q are fixed: %s", component, reason)
	}
	next := r.setup
	next.tasks = map[string]int{}
	maps.Copy(next.tasks, r.setup.tasks)
	next.tasks[component] = tasks
	r.await("Rescale", func(ctx context.Context) error {
		if err := r.local.Checkpoint(ctx); err != nil {
			return err
		}
		return r.reopen(next)
	})
}

// Replace takes a checkpoint, and starts another topology from it, as storm jar --replace does. The same components are fed
// and held. If the new topology is refused, or cannot take over the state, Replace returns why, and the old one goes on.
func (r *Run) Replace(t *topology.Topology) (refusal error) {
	r.t.Helper()
	old, next := r.setup, Topology(t)
	next.settings, next.fed, next.holding, next.captured = old.settings, old.fed, old.holding, old.captured
	next.blobs = old.blobs
	r.await("Replace", func(ctx context.Context) error {
		if err := r.local.Checkpoint(ctx); err != nil {
			return err
		}
		if err := r.abort(); err != nil {
			return err
		}
		refusal = r.open(next)
		if refusal != nil {
			return r.open(old)
		}
		return nil
	})
	return refusal
}

func (r *Run) reopen(s Setup) error {
	if err := r.abort(); err != nil {
		return err
	}
	return r.open(s)
}

func (r *Run) abort() error {
	defer r.forgetHeld()
	return r.local.Abort()
}

func (r *Run) forgetHeld() { r.record.change(func() { r.record.held = nil }) }

// await does something to a checkpointed topology, and lets that settle.
func (r *Run) await(method string, do func(context.Context) error) {
	r.t.Helper()
	if !r.graph.Checkpointed() {
		r.t.Fatalf("%s needs a checkpointed topology: one that keeps state, or calls Checkpoints", method)
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), drainTimeouts*r.timeout)
	defer cancel()
	if err := do(ctx); err != nil {
		r.t.Fatalf("%s: %v", method, err)
	}
	r.settle()
}
