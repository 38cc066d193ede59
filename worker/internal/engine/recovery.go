package engine

import "github.com/galestream/gale/internal/flow"

// A recovery hears of every way in which a worker can lose tuples, and decides what follows. Its methods are called from
// any goroutine, under no lock.
type recovery interface {
	// instanceCrashed is told of a panic, a call of runtime.Goexit or a lost child, before the task gets a new instance.
	// It is called on the task's goroutine, when the crashed instance is no longer being called.
	instanceCrashed(t *task, crash error)
	// emitRefused is told of an emit that sent nothing.
	emitRefused(t *task, refusal flow.Refusal)
	// linkRestored is told that tuples for the bolts may have gone down with a link or a worker, once the way to them is
	// open again. Anything that was sent again earlier would only have been lost too.
	linkRestored(bolts []*flow.Component)
}

// failTrees is the recovery of a tracked topology. It fails the trees of whatever may have been lost, and leaves
// replaying them to the spouts.
type failTrees struct{ engine *Engine }

func (failTrees) instanceCrashed(t *task, crash error) {
	t.report(crash)
	if !t.component.Spout { // a spout's next instance hears nothing of the earlier trees
		t.flow.Input.FailUnsettled(summaryOf(crash), t.feed.unprocessed())
	}
}

func (failTrees) emitRefused(t *task, refusal flow.Refusal) {
	refusal.FailTrees()
	t.report(refusal.Err)
}

func (r failTrees) linkRestored(bolts []*flow.Component) {
	var ids []string
	for _, bolt := range bolts {
		ids = append(ids, bolt.ID)
	}
	upstream := r.engine.layout.Paths.Upstream(ids...)
	for _, t := range r.engine.tasks {
		if t.component.Spout && upstream[t.component.ID] {
			t.flow.Tracker.FailSent()
		}
	}
}

// rollBack is the recovery of a checkpointed topology. Whatever cannot be tried again in place ends the run.
type rollBack struct{}

func (rollBack) instanceCrashed(t *task, crash error) {
	// An ordinary spout's next instance starts from what its source has seen acked. A run that has ended has no more to lose.
	if !t.endsWithRun() || t.run.ctx.Err() != nil {
		t.report(crash)
		return
	}
	if t.component.ServesCalls {
		failTrees{}.instanceCrashed(t, crash) // it has no state, so only its calls are lost
		return
	}
	if feed, isBolt := t.feed.(*checkpointedFeed); isBolt {
		crash = feed.blameCrash(crash)
	}
	t.restarts.Add(1)
	t.loseRun(crash)
}

// emitRefused fails the anchors, which their bolt's feed then judges like any failure. If there are none, only a rollback
// keeps the component's state from going on as if the tuple had been sent.
func (rollBack) emitRefused(t *task, refusal flow.Refusal) {
	if t.component.Remembers && !t.isStopping() && !refusal.HasOwner() {
		t.loseRun(refusal.Err)
		return
	}
	failTrees{}.emitRefused(t, refusal)
}

// linkRestored has nothing to do: no link comes back within a run.
func (rollBack) linkRestored([]*flow.Component) {}
