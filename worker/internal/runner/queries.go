package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/queries"
)

// A DRPC server knows nothing of keys. It gives a query to any worker that has a task of the state. That one works out which
// task owns the key, and answers or else redirects the call to a function that only the owner serves. The name of that has
// the run's number in it, so a query never passes between workers that disagree on the tasks.

const (
	// queryReaders is how many queries a worker reads at once, and maxWaitingQueries how many more it takes.
	queryReaders      = 8
	maxWaitingQueries = 4096
)

// A queryDesk answers the queries of one run.
type queryDesk struct {
	run       *run
	committed *committedState
	waiting   chan waitingQuery
	// withdrawals end the offers.
	withdrawals []func()

	// mu keeps a call from being queued once the desk has closed.
	mu       sync.Mutex
	isClosed bool
	readers  sync.WaitGroup
}

type waitingQuery struct {
	args     string
	call     queries.Call
	of       *queries.Queryable
	asStored bool
}

// openQueryDesk offers the functions of the queryable states that this worker has tasks of.
func (r *run) openQueryDesk() *queryDesk {
	d := &queryDesk{run: r, committed: r.committed, waiting: make(chan waitingQuery, maxWaitingQueries)}
	for range queryReaders {
		d.readers.Go(d.read)
	}
	for i := range r.setup.Plan.Queries {
		d.offer(waitingQuery{of: &r.setup.Plan.Queries[i]})
		d.offer(waitingQuery{of: &r.setup.Plan.Queries[i], asStored: true})
	}
	if r.committed.needsCommit() {
		r.Wanted()
	}
	return d
}

func (d *queryDesk) offer(kind waitingQuery) {
	var functions []string
	for task := range d.tasksOf(kind.of).All() {
		if d.run.setup.Engine.Exchange().IsLocal(task) {
			functions = append(functions, d.ownersFunction(kind, task))
		}
	}
	if len(functions) == 0 {
		return
	}
	take := func(args string, call queries.Call) { d.take(waitingQuery{args, call, kind.of, kind.asStored}) }
	for _, function := range append(functions, d.function(kind)) {
		d.withdrawals = append(d.withdrawals, d.run.participant.drpc.Offer(function, d.run.number, take))
	}
}

func (d *queryDesk) tasksOf(q *queries.Queryable) graph.Range {
	return d.run.setup.Engine.Exchange().Layout.Component(q.Component).Tasks
}

func (d *queryDesk) function(w waitingQuery) string {
	name := w.of.Function(config.TopologyName.Get(d.run.setup.Config))
	if w.asStored {
		return name + queries.StoredSuffix
	}
	return name
}

// ownersFunction starts as the names do that no caller can reach.
func (d *queryDesk) ownersFunction(w waitingQuery, task int) string {
	return fmt.Sprintf("__%s/%d/%d/%s", d.run.claim.StateID, d.run.number, task, d.function(w))
}

// take is called on a link's goroutine, so it does not wait.
func (d *queryDesk) take(w waitingQuery) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isClosed {
		w.call.Postpone()
		return
	}
	select {
	case d.waiting <- w:
	default:
		w.call.Fail(calls.Errorf(calls.Overloaded, "%d queries are waiting at one worker, which is all that it takes: try again later", maxWaitingQueries))
	}
}

func (d *queryDesk) read() {
	for w := range d.waiting {
		if w.call.Context().Err() == nil {
			d.answer(d.run.ctx, w)
		}
	}
}

func (d *queryDesk) answer(ctx context.Context, w waitingQuery) {
	// Reading a key, and showing a value, may call the methods of the user's types.
	defer func() {
		if cause := recover(); cause != nil {
			w.call.Fail(fmt.Errorf("the query of %s panicked: %v", w.of.Name, cause))
		}
	}()
	key, err := w.of.ParseKey(w.args)
	if err != nil {
		w.call.Fail(err)
		return
	}
	tasks := d.tasksOf(w.of)
	owner := tasks.First + keyspace.Owner(key.Hash, tasks.Len())
	if !d.run.setup.Engine.Exchange().IsLocal(owner) {
		w.call.Redirect(d.ownersFunction(w, owner))
		return
	}
	if ctx.Err() != nil {
		w.call.Postpone()
		return
	}
	answer, err := d.committed.answer(w.of, owner, key, w.asStored)
	if err == nil {
		err = w.call.Answer(answer)
	}
	if errors.Is(err, errNotNow) {
		w.call.Postpone()
	} else if err != nil {
		w.call.Fail(err)
	}
}

// close gives back the queries that have not been read. The run's context has ended.
func (d *queryDesk) close() {
	for _, withdraw := range d.withdrawals {
		withdraw()
	}
	d.mu.Lock()
	d.isClosed = true
	close(d.waiting)
	d.mu.Unlock()
	d.readers.Wait()
}

// closeQueries ends the links to the DRPC servers, once the last run has withdrawn its offers. Unless those hear that the
// topology is killed, they expect another run.
func (r *Runner) closeQueries() {
	if r.isKilled.Load() {
		for _, q := range r.setup.Plan.Queries {
			name := q.Function(config.TopologyName.Get(r.setup.Config))
			r.drpc.Retire(name)
			r.drpc.Retire(name + queries.StoredSuffix)
		}
	}
	_ = r.drpc.Close() // a hub's never fails
}

// queryWarnings says why queries cannot reach a task that should get them.
func (r *Runner) queryWarnings(task int) []string {
	component := r.setup.Engine.Exchange().Layout.ComponentOf(task).ID
	if !slices.ContainsFunc(r.setup.Plan.Queries, func(q queries.Queryable) bool { return q.Component == component }) {
		return nil
	}
	if problem := r.drpc.Problem(); problem != nil {
		return abridged([]string{"its state cannot be queried: " + problem.Error()})
	}
	return nil
}
