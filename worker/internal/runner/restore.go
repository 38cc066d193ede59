package runner

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/worker/internal/checkpoint"
)

// storeShare is the part of a worker's memory, as a divisor, that the store's buffers and indexes may take.
const storeShare = 8

// An upgradeError ends the run. The upgrade may have written files, whose names a second attempt would use again, and
// which are swept only once a later run has begun.
type upgradeError struct{ error }

func (e upgradeError) Unwrap() error { return e.error }

// restore opens the run's state, and reports Ready. It keeps trying until the run ends, since a host that has the only
// copy of a file may come back.
func (r *run) restore(claim Claim) {
	delays := retryDelays()
	for {
		err := r.open(claim)
		if r.ctx.Err() != nil {
			return
		}
		if err == nil {
			r.participant.restoreError.Store(nil)
			r.tell(checkpoint.Message{Kind: checkpoint.Ready})
			return
		}
		err = fmt.Errorf("cannot restore the topology's state: %w", err)
		r.participant.restoreError.Store(new(err.Error()))
		r.participant.failIfLocal(err)
		if _, isUpgrade := errors.AsType[upgradeError](err); isUpgrade {
			r.Lost(err)
			return
		}
		if wait.For(r.ctx, delays.NextBackOff()) != nil {
			return
		}
	}
}

// restoreProblem is why the latest attempt to restore failed, or "".
func (p *participant) restoreProblem() string {
	if text := p.restoreError.Load(); text != nil {
		return *text
	}
	return ""
}

// progress grows with each byte that is fetched, and each entry that is upgraded.
func (r *run) progress() int64 {
	steps := r.upgraded.Load()
	if downloads := r.downloads.Load(); downloads != nil {
		steps += (*downloads)()
	}
	return steps
}

func (r *run) open(claim Claim) error {
	files, restored, err := claim.open(r.ctx, r.setup.Storage)
	if err != nil {
		return err
	}
	if err := checkRestorable(restored, r.setup.Graph, r.setup.MayDropState); err != nil {
		return err
	}
	if remote, ok := files.(interface{ Fetched() int64 }); ok {
		r.downloads.Store(new(remote.Fetched))
	}
	writer, tasks := r.localTasks()
	stored, err := store.Open(r.ctx, store.Setup{
		Files: files, Run: r.number, Writer: writer, Restored: restored, Tasks: tasks,
		Memory: budget.WorkerBytes(r.setup.Config) / storeShare, Changed: r.Changed, Stalled: r.setup.Engine.Stall,
	})
	if err != nil {
		return err
	}
	state, err := keyed.Open(r.ctx, keyed.Setup{
		Store: stored, Tasks: tasks, Restored: restored, Program: r.setup.Plan.State, Budget: r.setup.Engine.Exchange().Budget,
		Upgraded: func() { r.upgraded.Add(1) },
	})
	if err != nil {
		stored.Close()
		return upgradeError{err}
	}
	r.files, r.store, r.state = files, stored, state
	if len(r.setup.Plan.Queries) > 0 {
		r.committed = r.newCommittedState(restored, tasks)
	}
	if restored != nil {
		r.restored, r.standings, r.copyID = restored.Number, restored.Standings, restored.Copy
	}
	if declaresOtherwise(restored, r.setup.Graph) {
		r.Changed()
	}
	return nil
}

// localTasks returns the worker's lowest task, and those that have a part in the store: all but the ordinary spouts,
// and the bolts that serve calls.
func (r *run) localTasks() (lowest int, tasks []store.TaskSetup) {
	var ids []int
	for _, executor := range r.setup.Self.Executors {
		ids = slices.AppendSeq(ids, executor.All())
	}
	slices.Sort(ids)
	for _, id := range ids {
		c := r.setup.Engine.Exchange().Layout.ComponentOf(id)
		if !c.Spout && !c.ServesCalls || c.Declared.HasState() {
			hashes := keyspace.RangeOf(id-c.Tasks.First, c.Tasks.Len())
			tasks = append(tasks, store.TaskSetup{ID: id, Component: c.ID, Range: hashes, States: c.Declared.States})
		}
	}
	return ids[0], tasks
}

// checkRestorable names all that g could not read, or would lose, of a checkpoint, which may be nil.
func checkRestorable(restored *manifest.Manifest, g *graph.Topology, mayDrop bool) error {
	if restored == nil {
		return nil
	}
	check := schema.Check
	if mayDrop {
		check = schema.CheckChanges
	}
	declared := manifest.StatesOf(g)
	var problems []error
	for _, id := range slices.Sorted(maps.Keys(restored.Components)) {
		stored := restored.Components[id].States
		if !slices.Contains(g.Sinks(), id) { // the rows of a sink that has gone are judged by their number, before any run
			stored = graph.WithoutSinkStates(stored)
		}
		if err := check(stored, declared[id]); err != nil {
			problems = append(problems, fmt.Errorf("component %q: %w", id, err))
		}
	}
	return errors.Join(problems...)
}

// declaresOtherwise reports whether g has upgraded, added or dropped a state since a checkpoint. Then even an idle
// topology takes another, so that the next version of its code is judged against this one.
func declaresOtherwise(restored *manifest.Manifest, g *graph.Topology) bool {
	if restored == nil {
		return false
	}
	isSame := func(a, b graph.State) bool { return a.Name == b.Name && bytes.Equal(a.Schema, b.Schema) }
	declared := manifest.StatesOf(g)
	for id, stored := range restored.Components {
		if !slices.EqualFunc(stored.States, declared[id], isSame) {
			return true
		}
	}
	return false
}
