package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/worker/internal/checkpoint"
	"github.com/galestream/gale/worker/internal/mesh"
	"github.com/galestream/gale/zkstate"
)

// A coordinator drives the machine of that name. Nothing waits while it holds the lock.
type coordinator struct {
	*Runner
	born     time.Time
	finished chan struct{}
	// ledger belongs to the latest job.
	ledger ledger

	mu      sync.Mutex
	machine *checkpoint.Coordinator
	alarm   *time.Timer
	members map[checkpoint.Worker]*member
	// A job is a claim or a commit. Each starts once the one before it is done.
	cancelJob context.CancelFunc
	jobDone   chan struct{}
	// last is the last commit, and problem is why the latest job is not getting on.
	last    *manifest.Checkpoint
	problem string
	// stateBytes is each component's part of the last commit, and rollbacks are the latest, the newest first. Both are
	// replaced, and never changed.
	stateBytes map[string]int64
	rollbacks  []stats.Rollback
	// progressedAt is when the run was claimed, or when a worker last got further with restoring its state.
	progressedAt time.Time
	// stepped is closed, and replaced, at each step.
	stepped    chan struct{}
	markFinish func()
}

// A member is one of the topology's workers. The coordinator's lock guards it.
type member struct {
	name   checkpoint.Worker
	worker zkstate.Worker
	hangUp context.CancelFunc
	// send is nil while there is no link, and dialError then says why.
	send      func(envelope)
	dialError error
	report    report
}

func newCoordinator(r *Runner) *coordinator {
	c := &coordinator{
		Runner: r, born: time.Now(), finished: make(chan struct{}),
		machine:   checkpoint.NewCoordinator(config.CheckpointInterval.Get(r.setup.Config)),
		cancelJob: func() {}, jobDone: make(chan struct{}), stepped: make(chan struct{}),
	}
	c.markFinish = sync.OnceFunc(func() { close(c.finished) })
	close(c.jobDone)
	return c
}

func (c *coordinator) nameOf(w zkstate.Worker) checkpoint.Worker {
	if c.setup.Mesh == nil {
		return "this process"
	}
	return checkpoint.Worker(fmt.Sprintf("the worker at %s (generation %d)", network.Address(w.Host, w.Port), w.Generation))
}

func (c *coordinator) follow(workers []zkstate.Worker, onTrial bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	former := c.members
	members := map[checkpoint.Worker]*member{}
	for _, w := range workers {
		name := c.nameOf(w)
		members[name] = former[name]
		if members[name] == nil {
			ctx, hangUp := context.WithCancel(c.ctx)
			m := &member{name: name, worker: w, hangUp: hangUp}
			members[name] = m
			c.goroutines.Go(func() { c.keepLinked(ctx, m) })
		}
	}
	c.members = members
	c.step(checkpoint.Assigned{Workers: slices.Collect(maps.Keys(members))})
	c.step(checkpoint.Trial{IsOn: onTrial})
	for name, m := range former {
		if members[name] == nil {
			m.hangUp()
		}
	}
}

// keepLinked serves one control link to m after another, until ctx ends. The link within this process needs no connection.
func (c *coordinator) keepLinked(ctx context.Context, m *member) {
	if m.worker.ID() == c.setup.Self.ID() {
		deliver, _ := c.participant.connect(func(e envelope) { c.receive(m, e) }, func() {})
		c.noteLinked(m, deliver)
		return
	}
	delays := mesh.DialDelays()
	for {
		conn, err := c.setup.Mesh.DialControl(ctx, m.worker)
		if err == nil {
			delays.Reset()
			outbox := newMailbox[envelope]()
			c.noteLinked(m, outbox.put)
			err = exchange(ctx, conn, outbox, func(e envelope) { c.receive(m, e) })
		}
		c.forMember(m, func() {
			m.send, m.report, m.dialError = nil, report{}, err
			c.step(checkpoint.LinkDown{Worker: m.name})
		})
		if wait.For(ctx, delays.NextBackOff()) != nil {
			return
		}
	}
}

func (c *coordinator) noteLinked(m *member, send func(envelope)) {
	c.forMember(m, func() {
		m.send, m.dialError = send, nil
		c.step(checkpoint.LinkUp{Worker: m.name})
	})
}

func (c *coordinator) receive(m *member, e envelope) {
	c.forMember(m, func() {
		if e.Report != nil {
			if e.Report.Progress > m.report.Progress {
				c.progressedAt = time.Now()
			}
			m.report = *e.Report
		}
		if e.Message != nil {
			c.step(checkpoint.Received{From: m.name, Message: *e.Message})
		}
	})
}

// forMember calls do under the lock, unless m has left the assignment.
func (c *coordinator) forMember(m *member, do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.members[m.name] == m {
		do()
	}
}

// tell is step for a caller that does not hold the lock.
func (c *coordinator) tell(e checkpoint.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.step(e)
}

func (c *coordinator) step(e checkpoint.Event) {
	if c.ctx.Err() != nil {
		return
	}
	now := time.Since(c.born)
	for _, action := range c.machine.Step(now, e) {
		c.apply(action)
	}
	c.stopAlarm()
	if at, ok := c.machine.Deadline(); ok {
		c.alarm = time.AfterFunc(at-now, func() { c.tell(checkpoint.Woken{}) })
	}
	if c.machine.Status().IsFinished {
		c.markFinish()
	}
	close(c.stepped)
	c.stepped = make(chan struct{})
}

func (c *coordinator) apply(action checkpoint.Action) {
	switch action := action.(type) {
	case checkpoint.Send:
		if m := c.members[action.To]; m != nil {
			m.send(envelope{Message: &action.Message})
		}
	case checkpoint.Claim:
		c.startJob(c.claim)
	case checkpoint.Record:
		c.startJob(func(ctx context.Context) { c.record(ctx, action) })
	case checkpoint.Abandon:
		c.setup.Log.Warn("rolling back to the last checkpoint", "cause", action.Cause)
		c.noteRollback(action.Cause)
		c.cancelJob()
	}
}

func (c *coordinator) startJob(job func(context.Context)) {
	ctx, cancel := context.WithCancel(c.ctx)
	earlier, done := c.jobDone, make(chan struct{})
	c.cancelJob, c.jobDone = cancel, done
	c.goroutines.Go(func() {
		defer close(done)
		defer cancel()
		<-earlier
		job(ctx)
	})
}

func (c *coordinator) stopAlarm() {
	if c.alarm != nil {
		c.alarm.Stop()
	}
}

// stop waits out a step that began before the runner's context ended. No later one starts anything.
func (c *coordinator) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopAlarm()
}
