package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/test/internal/ledger"
)

// A trial is one piece of work on a rig, usually a fault. As in a test, the first failure ends it.
type trial struct {
	*rig
	ctx    context.Context
	random *rand.Rand
	err    error

	// before is the calm that the fault broke.
	before view
	victim string
	began  time.Time
	mark   ledger.Mark
	// measured is the kind's measure, and span what the ledger shows since the fault began.
	measured time.Duration
	span     ledger.Span
}

// attempt returns once work has ended or failed.
func attempt(ctx context.Context, r *rig, random *rand.Rand, work func(*trial)) *trial {
	t := &trial{rig: r, ctx: ctx, random: random, before: r.calm}
	var working sync.WaitGroup
	working.Go(func() { work(t) })
	working.Wait()
	return t
}

func (t *trial) check(err error) {
	if err != nil {
		t.err = err
		runtime.Goexit()
	}
}

func (t *trial) expect(holds bool, otherwise string, args ...any) {
	if !holds {
		t.check(fmt.Errorf(otherwise, args...))
	}
}

func (t *trial) inject(k *kind) {
	// Or every fault would come just after a heartbeat, which is what settling waits for.
	t.holdUpTo(config.TaskHeartbeatInterval.Get(t.conf))
	k.run(t)
	t.span = t.since(t.mark)
	switch k.measure {
	case recovery:
		t.measured = t.span.Recovery
	case pause:
		t.measured = t.span.Pause
	case takeover: // the fault has timed it
	}
	if t.Stateful {
		t.verifyState()
	}
}

// begin starts the clock, just before the blow.
func (t *trial) begin(victim string) {
	t.mark = t.now()
	t.victim, t.began = victim, time.Now()
}

// audit gives the checker the ledger's news, and fails on any breach.
func (t *trial) audit() {
	if t.ledger != nil {
		records, err := t.ledger.News()
		t.check(err)
		t.check(t.checker.Observe(records...))
	}
}

func (t *trial) now() ledger.Mark {
	t.audit()
	return t.checker.Mark(time.Now())
}

func (t *trial) since(mark ledger.Mark) ledger.Span {
	t.audit()
	return t.checker.Since(mark)
}

// await polls until problem finds none. Its patience is far beyond any target, so that only a hang fails.
func (t *trial) await(what string, problem func() error) {
	patience := testenv.Patience + 2*t.timeouts().task
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	var last error
	err := testenv.Poll(ctx, func() bool {
		t.audit()
		last = problem()
		return last == nil
	})
	t.expect(err == nil, "waited %s for %s: %w", patience, what, last)
}

// hold lets a fault last.
func (t *trial) hold(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		t.check(context.Cause(t.ctx))
	}
}

func (t *trial) holdUpTo(d time.Duration) { t.hold(time.Duration(t.random.Int64N(int64(d)))) }

// outlastTimeouts lets a fault last until nimbus, if it misjudged the silence, would have moved the workers.
func (t *trial) outlastTimeouts() { t.hold(time.Until(t.began.Add(t.timeouts().task * 7 / 6))) }

// awaitFlow waits until all the messages that the source has now, and some more, are acked.
func (t *trial) awaitFlow() {
	end := t.source.Length(time.Now()) + ledger.Sample
	t.await("messages to flow", func() error { return t.checker.CheckAcked(end) })
}

// awaitArrivals is awaitFlow for a time in which the stateful topology cannot commit.
func (t *trial) awaitArrivals() {
	if !t.Stateful {
		t.awaitFlow()
		return
	}
	end := t.source.Length(time.Now()) + ledger.Sample
	t.await("messages to arrive", func() error { return t.checker.CheckArrived(end) })
}

// storm runs a command on the client's host.
func (t *trial) storm(command string, args ...string) error {
	_, err := t.stormOutput(command, args...)
	return err
}

func (t *trial) stormOutput(command string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.ctx, 3*testenv.Patience)
	defer cancel()
	return outputOf(ctx, "", append(t.client.inside(t.Storm, command, "--config", t.client.path("storm.yaml")), args...)...)
}

// strike signals the daemons of hosts, and returns the function that brings them back.
func (t *trial) strike(signal syscall.Signal, hosts ...*host) (revive func()) {
	for _, h := range hosts {
		t.check(h.daemon.Signal(signal))
	}
	return func() {
		for _, h := range hosts {
			if signal == syscall.SIGSTOP {
				t.check(h.daemon.Signal(syscall.SIGCONT))
				continue
			}
			t.await("a daemon to end", func() error { return unless(h.running.Err() != nil, "that on %s runs", h.name) })
			t.check(h.start())
		}
	}
}

func unless(holds bool, problem string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(problem, args...)
}

// choose returns count of items, by the fault's seed.
func choose[T any](t *trial, items []T, count int) (chosen []T) {
	t.expect(len(items) >= count, "the fault needs %d victims, and there are %d", count, len(items))
	for _, i := range t.random.Perm(len(items))[:count] {
		chosen = append(chosen, items[i])
	}
	return chosen
}
