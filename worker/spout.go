package worker

import (
	"context"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/topology"
)

// A spout that has nothing to emit is asked again after an eighth of the time for which it has had nothing, within
// these bounds: a steady stream waits little, and an idle one costs little.
const (
	minIdlePause = 100 * time.Microsecond
	maxIdlePause = 10 * time.Millisecond
	// errorPause follows an error from NextTuple.
	errorPause = 100 * time.Millisecond
)

// maxBurst is the most calls of NextTuple between two polls of the outbox, for a spout that emits in every call.
const maxBurst = 32

// An idler waits for a spout's task to have something to do.
type idler struct {
	timer *time.Timer
	// idleSince is when the spout first had nothing to emit, or 0.
	idleSince time.Duration
}

// idle pauses after a call that emitted nothing.
func (i *idler) idle(ctx context.Context, t *task) {
	now := t.engine.layout.Now()
	if i.idleSince == 0 {
		i.idleSince = now
	}
	if pause := min(max((now-i.idleSince)/8, minIdlePause), maxIdlePause); i.timer == nil {
		i.timer = time.NewTimer(pause)
	} else {
		i.timer.Reset(pause)
	}
	t.await(ctx, i.timer.C)
	i.timer.Stop()
}

func (t *task) await(ctx context.Context, timeout <-chan time.Time) (timedOut bool) {
	t.outbox.Flush()
	defer t.setInline(t.rest())
	select {
	case <-t.outbox.Wake():
	case <-t.statusChanged:
	case <-timeout:
		return true
	case <-ctx.Done():
	}
	return false
}

// awaitRoom is [task.await] for a spout that is held back.
func (t *task) awaitRoom(ctx context.Context, timeout <-chan time.Time) (timedOut bool) {
	t.heldBack.Start(t.layout.Now())
	timedOut = t.await(ctx, timeout)
	t.heldBack.Stop(t.layout.Now())
	return timedOut
}

type spoutInstance struct {
	*task
	idler
	spout topology.Spout
	out   *flow.Collector

	turn    flow.Turn
	active  bool
	crashed bool
}

func (s *spoutInstance) open(ctx context.Context) error {
	return s.spout.Open(ctx, s.public(), (*topology.SpoutCollector)(s.out))
}

func (s *spoutInstance) serve(ctx context.Context) error {
	// calls counts those of NextTuple since the last poll, and burst is how many there may be.
	calls, burst := 0, 1
	doorbell, marks := s.engine.plan.Probe.Doorbells[s.component.ID], s.newMarkSource()
	for !s.engine.stopping.Load() {
		before := s.turn.Emitted
		s.outbox.Poll(&s.turn)
		emitted := int(s.turn.Emitted - before)
		if emitted > 0 {
			s.idleSince = 0
		}
		if emitted < calls {
			burst = 1
		} else if calls == burst {
			burst = min(2*burst, maxBurst)
		}
		hadNothing := calls > 0 && emitted == 0
		calls = 0
		if marks.spout != nil && s.active && len(s.turn.Outcomes) == 0 { // a failure may hold the watermark back
			marks.askIfDue(ctx, s.outbox)
		}

		switch wanted := s.engine.active.Load(); {
		case len(s.turn.Outcomes) > 0 || wanted != s.active:
			s.hearOutcomes(ctx)
			s.setActive(ctx, wanted)
		case !s.active:
			s.await(ctx, nil)
		case !s.turn.Ready:
			if s.awaitRoom(ctx, marks.due()) {
				marks.ask(ctx, s.outbox)
			}
		case hadNothing && doorbell != nil:
			s.await(ctx, doorbell)
		case hadNothing:
			s.idle(ctx, s.task)
		default:
			calls = s.ask(ctx, burst)
		}
	}
	return nil
}

// ask calls NextTuple up to burst times, stopping as soon as anything needs a poll. It returns how many calls it made.
func (s *spoutInstance) ask(ctx context.Context, burst int) (calls int) {
	for {
		err := s.spout.NextTuple(ctx)
		s.markWorked()
		if err != nil && ctx.Err() == nil {
			s.report(err)
			sleep(ctx, errorPause)
		}
		if calls++; err != nil || calls == burst || s.outbox.Alerted() || !s.engine.active.Load() || s.engine.stopping.Load() {
			return calls
		}
	}
}

func (s *spoutInstance) setActive(ctx context.Context, active bool) {
	was := s.active
	s.active = active
	if active && !was {
		s.spout.Activate(ctx)
	} else if was && !active {
		s.spout.Deactivate(ctx)
	}
}

func (s *spoutInstance) hearOutcomes(ctx context.Context) {
	for _, outcome := range s.turn.Outcomes {
		if s.debug {
			s.log.Info("outcome", "id", outcome.ID, "failure", s.cause(outcome.Failure))
		}
		if outcome.Failure == nil {
			s.spout.Ack(ctx, outcome.ID)
		} else {
			cause := s.cause(outcome.Failure)
			s.logFailure(cause)
			s.spout.Fail(ctx, outcome.ID, cause)
		}
	}
}

func (t *task) cause(failure *flow.Failure) error {
	switch {
	case failure == nil:
		return nil
	case failure.Reason == flow.TimedOut:
		return topology.ErrTimeout
	case failure.Reason == flow.WorkerLost:
		return topology.ErrWorkerLost
	}
	cause := &topology.ComponentError{Task: failure.Task, Message: failure.Message}
	if component := t.layout.ComponentOf(failure.Task); component != nil {
		cause.Component = component.ID
	}
	return cause
}

func (s *spoutInstance) abandon(string) { s.crashed = true }

// close first passes on the outcomes that have arrived, so that a spout can store how far it got.
func (s *spoutInstance) close(ctx context.Context) error {
	if !s.crashed {
		s.report(protect(func() error {
			s.outbox.Poll(&s.turn)
			s.hearOutcomes(ctx)
			s.setActive(ctx, false)
			return nil
		}))
	}
	return s.spout.Close(ctx)
}
