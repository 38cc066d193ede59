package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/program"
)

// A Run is one stretch of a checkpointed topology's life, from a restore to the next rollback. One goroutine calls the
// engine's methods for runs and checkpoints, and [Engine.Stop].
type Run struct {
	State  *keyed.Worker
	Events RunEvents
	// Restored is the number of the checkpoint that the run starts from, and Standings are that checkpoint's.
	Restored  int64
	Standings manifest.Standings
	// Copy is that checkpoint's [manifest.Manifest.Copy].
	Copy string
	// Lineage names the unbroken series of checkpoints that the run belongs to, in 26 characters of [a-z0-9]. Within one
	// lineage, no checkpoint's number is committed twice. It is new after a drop, a fresh start or a restore.
	Lineage string
	// Fresh says that the lineage began with --fresh.
	Fresh bool
}

// RunEvents hear what happens to the local tasks. They are called from any goroutine, and must not block.
type RunEvents interface {
	// Lost says, once, that the run cannot go on. The local bolts and positioned spouts are already stopping.
	Lost(cause error)
	// Changed says that a checkpoint would have something new. Each task says so once between two of its barriers.
	Changed()
	// Wanted asks for a checkpoint now: a spout is nearing its pending limit, or has been paused.
	Wanted()
	// Ended says that every local task has ended.
	Ended()
}

// An engineRun is the engine's side of a [Run].
type engineRun struct {
	Run
	engine *Engine
	// ctx is that of the tasks that end with the run: all but the ordinary spouts.
	ctx    context.Context
	cancel context.CancelFunc
	ending sync.Once
	// ended counts the tasks that have no more tuples.
	ended atomic.Int64
	// barrier and committed are the latest checkpoints that were begun and committed in this run.
	barrier, committed atomic.Int64
	// standings are those of the latest commit, in this run or before it.
	standings atomic.Pointer[manifest.Standings]
}

// BeginRun starts a run, whose links must be connected. Ordinary spouts now hear what the last one left uncovered.
func (e *Engine) BeginRun(setup Run) {
	r := &engineRun{Run: setup, engine: e}
	r.ctx, r.cancel = context.WithCancel(e.ctx)
	r.standings.Store(&setup.Standings)
	isFirst := e.run.Swap(r) == nil
	e.resetPacing()
	e.suspects.beginRun()
	e.exchange.BeginRun()
	for _, t := range e.tasks {
		if t.endsWithRun() {
			t.joinRun(r)
			t.start(r.ctx)
		} else if isFirst {
			t.start(e.ctx)
		}
	}
}

// endsWithRun is true for the bolts and positioned spouts of a checkpointed topology.
func (t *task) endsWithRun() bool {
	return t.layout.Checkpointed && (!t.component.Spout || t.hasState)
}

// joinRun readies a task, which is not running, for a new run.
func (t *task) joinRun(r *engineRun) {
	t.run, t.state = r, r.State.Task(t.id)
	t.flow.SetState(t.state)
	t.hasChanged = false
	t.retried.Store(nil)
	t.setWaiting("")
	t.passed.Store(0)
	t.lastHold.Store(0)
	t.resetCourier(r.Standings[t.component.ID])
	switch {
	case t.component.Spout:
		t.feed = newSpoutFeed(t)
	case t.component.ServesCalls:
		t.feed = newBoltFeed(t) // it has no part in checkpoints
	default:
		t.feed = newCheckpointedFeed(t)
	}
}

// lose ends the run because of something that happened in this worker.
func (r *engineRun) lose(cause error) {
	r.ending.Do(func() {
		r.stopTasks()
		r.Events.Lost(cause)
	})
}

func (r *engineRun) stopTasks() {
	r.cancel()
	for _, t := range r.engine.tasks {
		if t.endsWithRun() {
			t.interrupt()
			t.flow.Output.StopWaiting()
		}
	}
}

func (r *engineRun) noteEnded() {
	if int(r.ended.Add(1)) == len(r.engine.tasks) {
		r.Events.Ended()
	}
}

// EndRun stops the bolts and positioned spouts, and empties the data plane. The run's links must be down. After an
// error, which names the tasks that would not stop, no other run may begin. Without a run, it only empties the data plane.
func (e *Engine) EndRun() error {
	if r := e.run.Load(); r != nil {
		r.ending.Do(r.stopTasks)
		if err := e.awaitRunTasks(); err != nil {
			return err
		}
	}
	e.exchange.EndRun()
	return nil
}

func (e *Engine) awaitRunTasks() error {
	ending := slices.DeleteFunc(slices.Clone(e.tasks), func(t *task) bool { return !t.endsWithRun() })
	_, err := e.awaitTasks(ending, "a rollback")
	return err
}

// Barrier puts a checkpoint's barrier behind what the local spouts have emitted. A positioned spout takes it between two
// of its calls; an ordinary one is not waited for.
func (e *Engine) Barrier(checkpoint int64) {
	e.noteLoading()
	e.run.Load().barrier.Store(checkpoint)
	e.rouseCouriers()
	for _, t := range e.tasks {
		switch {
		case !t.component.Spout:
		case t.endsWithRun():
			t.setWaiting("is in a call, or has yet to start")
			t.interrupt()
			nudge(t.statusChanged)
		default:
			t.flow.Barrier(checkpoint)
		}
	}
}

// Committed acks the tuples that a checkpoint of the latest run covers. It may follow [Engine.EndRun].
func (e *Engine) Committed(checkpoint int64) {
	r := e.run.Load()
	if r == nil {
		return
	}
	e.suspects.committed(checkpoint)
	for _, t := range e.tasks {
		t.blamed.Store(nil)
		if t.component.Spout {
			t.flow.Committed(checkpoint)
		}
	}
	r.committed.Store(checkpoint)
	e.rouseCouriers()
	for _, t := range e.tasks {
		if t.component.Spout && t.endsWithRun() {
			t.interrupt()
			nudge(t.statusChanged)
		}
	}
}

// Stall stops the message timeout of these local tasks, which wait for their store, until end is called. Any goroutine
// may call it.
func (e *Engine) Stall(ids ...int) (end func()) {
	stalled := slices.DeleteFunc(slices.Clone(e.tasks), func(t *task) bool { return !slices.Contains(ids, t.id) })
	for _, t := range stalled {
		t.flow.Stalled.Start(e.layout.Now())
	}
	return func() {
		for _, t := range stalled {
			t.flow.Stalled.Stop(e.layout.Now())
		}
	}
}

// maxWaiting is the most tasks that [Engine.Waiting] names.
const maxWaiting = 8

// Waiting says which local tasks have yet to pass the latest barrier, and why, from the spouts downwards.
func (e *Engine) Waiting() (reasons []string) {
	r := e.run.Load()
	if r == nil {
		return nil
	}
	late := slices.DeleteFunc(slices.Clone(e.tasks), func(t *task) bool {
		return !t.endsWithRun() || t.component.ServesCalls || t.passed.Load() >= r.barrier.Load()
	})
	level := e.layout.Paths.Level
	slices.SortStableFunc(late, func(a, b *task) int { return level[a.component.ID] - level[b.component.ID] })
	for _, t := range late[:min(len(late), maxWaiting)] {
		reasons = append(reasons, t.name()+" "+t.whyWaiting())
	}
	return reasons
}

func (t *task) setWaiting(reason string) { t.waiting.Store(&reason) }

func (t *task) whyWaiting() string {
	if problem := t.startError.Load(); problem != nil {
		return "could not start"
	}
	if reason := *t.waiting.Load(); reason != "" {
		return reason
	}
	return "has yet to get the barrier from every task that feeds it"
}

// LongestHold returns the longest that a local bolt's last barrier waited for tuples which the bolt held.
func (e *Engine) LongestHold() (longest time.Duration) {
	for _, t := range e.tasks {
		longest = max(longest, time.Duration(t.lastHold.Load()))
	}
	return longest
}

// askForLastCheckpoint is for spouts that have been paused, so that a drain need not wait for the interval.
func (e *Engine) askForLastCheckpoint() {
	hasUnsealed := func(t *task) bool { return t.component.Spout && t.flow.HasUnsealed() }
	if r := e.run.Load(); r != nil && slices.ContainsFunc(e.tasks, hasUnsealed) {
		r.Events.Wanted()
	}
}

// notify is the task's [flow.Wiring.Notify].
func (t *task) notify(notice flow.Notice) {
	r := t.engine.run.Load()
	switch notice {
	case flow.Changed:
		r.Events.Changed()
	case flow.CheckpointWanted:
		r.Events.Wanted()
	case flow.SpoutEnded:
		r.noteEnded()
	case flow.TupleFailed:
		t.interrupt() // so that the feed judges the failure before the next call
	}
}

// wantCheckpoint is the task's [program.Surroundings.WantCheckpoint].
func (t *task) wantCheckpoint() {
	if r := t.engine.run.Load(); r != nil {
		r.Events.Wanted()
	}
}

// runFacts is the task's [program.Surroundings.Run].
func (t *task) runFacts() program.RunFacts {
	r := t.engine.run.Load()
	if r == nil {
		return program.RunFacts{}
	}
	return program.RunFacts{Lineage: r.Lineage, IsFresh: r.Fresh, Restored: r.Restored, Copy: r.Copy}
}

// noteChange asks for a checkpoint, once between two barriers. It is for the task's own goroutine.
func (t *task) noteChange() {
	if !t.hasChanged {
		t.hasChanged = true
		t.run.Events.Changed()
	}
}

// noteCall comes before each call of Execute.
func (t *task) noteCall() {
	if t.hasState {
		t.editsBefore, t.sharedReadsBefore = t.state.Edits(), t.state.SharedReads()
	}
}

// finishFrozen is the [flow.Wiring.BeforeWaiting] of a task with state. Credit may not come until the checkpoint commits.
func (t *task) finishFrozen() {
	if err := t.state.Finish(); err != nil {
		t.loseRun(err)
	}
}

var errRolledBack = errors.New("the topology rolls back to its last checkpoint")

// loseRun reports why the task's run cannot go on, and ends it. What follows from its end is no news.
func (t *task) loseRun(cause error) {
	r := t.engine.run.Load()
	if r.ctx.Err() != nil {
		return
	}
	t.report(fmt.Errorf("%w: %w", errRolledBack, cause))
	r.lose(fmt.Errorf("%s: %s", t.name(), summaryOf(cause)))
}
