package engine

import (
	"context"
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/flow/track"
)

const (
	// A spout that has nothing to emit is asked again after an eighth of the time for which it has had nothing, within
	// these bounds: a steady stream waits little, and an idle one costs little.
	minIdlePause = 100 * time.Microsecond
	maxIdlePause = 10 * time.Millisecond
	// maxBurst is the most calls of NextTuple between two polls, for a spout that emits in every call.
	maxBurst = 32
	// watermarkInterval is the longest time between two questions for a spout's watermark.
	watermarkInterval = 50 * time.Millisecond
)

// watermarkPause returns how soon a spout that emits is asked for its watermark again, since a window's result waits for
// that. A watermark goes down every lane and cuts short its batch, so a topology of many tasks gets fewer.
func watermarkPause(tasks int, usualAnswer time.Duration) time.Duration {
	const perPairOfTasks = 25 * time.Microsecond
	return max(time.Millisecond, time.Duration(tasks*tasks)*perPairOfTasks, 20*usualAnswer)
}

// nextUsualAnswer returns how long a spout usually takes to give its watermark, now that an answer has taken that long. It
// at most doubles. A single slow answer, in which the task lost its processor or sent its subtotals, must delay no window.
func nextUsualAnswer(usual, took time.Duration) time.Duration {
	const leastStep = 25 * time.Microsecond
	return min(took, max(2*usual, leastStep))
}

// A turn is what a spout is to be told, and then asked, in that order.
type turn struct {
	outcomes []track.Outcome
	// active is the status that the spout is to have, and hasNews says that this is a change or that there are outcomes.
	active, hasNews bool
	// room is how many more trees the spout could have pending, before it heard any of the news.
	room int
	// calls is how often it may be asked for a tuple. The adapter counts in called how often it did ask.
	calls, called int
	// hasEnded is set by the adapter if the spout says that it has no more.
	hasEnded bool
	// isLoading is cleared by the adapter if the spout says that it no longer is.
	isLoading   bool
	checkpoints checkpointNews
}

// A spoutFeed gives a spout its turns, and has it asked for watermarks.
type spoutFeed struct {
	*task
	// testInput is nil unless a test feeds the spout. Then it is not polled while idle, but waits for a signal there.
	testInput <-chan time.Time
	failures  failureLog
	current   step
	asking    step
	// toldCommitted is the last commit that a positioned spout has heard of.
	toldCommitted int64

	// The rest starts afresh with each instance.
	status flow.SpoutStatus
	// isActive is the status that the instance was last told.
	isActive bool
	// burst is how many calls the next turn allows, and called how many were made since the last poll.
	burst, called int
	// hadNothing says that the last of those emitted nothing. idleSince is when that was first so, or 0.
	hadNothing bool
	idleSince  time.Duration
	idleTimer  *time.Timer
	// watermarkTicker is nil without watermarks, and for a test's input, which is asked after every turn and wait.
	watermarkTicker *time.Ticker
	isWatermarkDue  bool
	// askedAt is when the spout was last asked for its watermark, and emittedThen its count of emits at that time. If that has
	// grown, it is asked again from askAgainAt on.
	askedAt, askAgainAt time.Duration
	emittedThen         int64
	usualAnswer         time.Duration
}

func newSpoutFeed(t *task) *spoutFeed {
	return &spoutFeed{task: t, testInput: t.engine.setup.Plan.Probe.Inputs[t.component.ID], asking: step{isWatermark: true}}
}

func (f *spoutFeed) begin() {
	f.isActive, f.hadNothing, f.idleSince = false, false, 0
	f.burst, f.called = 1, 0
	if f.component.Timed && f.testInput == nil {
		f.watermarkTicker = time.NewTicker(watermarkInterval)
	}
}

func (f *spoutFeed) next(ctx context.Context) *step {
	for f.mayGoOn(ctx) {
		f.poll()
		wanted := f.engine.active.Load()
		switch {
		case len(f.status.Outcomes) > 0 || wanted != f.isActive || f.dueCheckpointNews() != checkpointNews{}:
			return f.newTurn(wanted) // before any watermark, which a failure may hold back
		case !f.isActive || f.hasEnded():
			f.wait(ctx, nil)
		case f.watermarkIsDue():
			f.askedAt, f.emittedThen = f.layout.Now(), f.status.Emitted
			return &f.asking
		case f.status.Room == 0 || f.pacing.isHeld.Load():
			f.waitForRoom(ctx)
		case f.hadNothing:
			f.waitWhileIdle(ctx)
		default:
			return f.newTurn(wanted)
		}
	}
	return nil
}

func (f *spoutFeed) hasEnded() bool { return f.isThisRun(f.pacing.endedIn.Load()) }

// isUnneeded reports whether the spout fills a table in which no more records will be looked up. It must then end, or the
// windows behind the look-up would wait for it for ever.
func (f *spoutFeed) isUnneeded() bool {
	return f.isThisRun(f.pacing.unneededIn.Load()) && !f.hasEnded() && !f.isLoadingIn(f.status.Run)
}

func (f *spoutFeed) isThisRun(run int64) bool { return run != 0 && run == int64(f.status.Run) }

// poll updates the spout's status, and learns from the calls since the last poll how much to ask of it.
func (f *spoutFeed) poll() {
	before := f.status.Emitted
	f.flow.Poll(&f.status)
	emitted := int(f.status.Emitted - before)
	if emitted > 0 {
		f.hadNothing, f.idleSince = false, 0
	} else if f.called > 0 {
		f.hadNothing = true
	}
	if emitted < f.called {
		f.burst = 1
	} else if f.called == f.burst {
		f.burst = min(2*f.burst, maxBurst)
	}
	f.called = 0
}

func (f *spoutFeed) newTurn(active bool) *step {
	t := &f.current.turn
	*t = turn{outcomes: f.status.Outcomes, active: active, room: f.status.Room, checkpoints: f.dueCheckpointNews()}
	t.hasNews = len(t.outcomes) > 0 || active != f.isActive || t.checkpoints != checkpointNews{}
	t.isLoading = f.isLoadingIn(f.status.Run)
	if active && t.room > 0 && !f.isWatermarkDue && !f.hasEnded() && !f.pacing.isHeld.Load() {
		t.calls = f.burst
	}
	if t.hasNews {
		f.owesNews.Store(true)
		f.logOutcomes(t.outcomes)
		if f.hooks.outcomes != nil {
			f.tellOutcomes(t.outcomes)
		}
	}
	f.hadNothing = false // news may give it something to emit
	return &f.current
}

func (f *spoutFeed) processed(st *step) {
	f.isActive, f.called = st.active, st.called
	if st.hasNews {
		// A child cannot be called back from a wait for its source, as a Go spout can through its context. So it owes
		// until it has been deactivated.
		f.owesNews.Store(f.isShell && f.isActive)
	}
	if !st.isLoading && f.isLoadingIn(f.status.Run) {
		f.noteLoaded(f.status.Run)
	}
	if f.run != nil {
		f.finishPositionedTurn(st.checkpoints)
	}
	if st.hasEnded && f.layout.Checkpointed || f.isUnneeded() {
		f.pacing.endedIn.Store(int64(f.status.Run))
		f.flow.End(&f.status)
		if slices.ContainsFunc(f.layout.Components, fillsTable) {
			f.wantCheckpoint() // tables hear of the end with a commit
		}
	}
	if st.hasNews && !st.active && f.layout.Checkpointed && f.flow.HasUnsealed() {
		f.engine.run.Load().Events.Wanted() // for what it emitted as it was being paused
	}
	f.dueWatermarkOfTestInput()
}

func (f *spoutFeed) advanced(own flow.Watermark) {
	f.isWatermarkDue = false
	if f.watermarkTicker != nil {
		f.watermarkTicker.Reset(watermarkInterval) // so that a slow answer leaves time for tuples
		now := f.layout.Now()
		f.usualAnswer = nextUsualAnswer(f.usualAnswer, now-f.askedAt)
		f.askAgainAt = now + watermarkPause(f.layout.LastTask(), f.usualAnswer)
	}
	f.flow.AnnounceFor(&f.status, flow.Event{Kind: flow.KindWatermark, Watermark: own})
}

func (f *spoutFeed) watermarkTicks() <-chan time.Time {
	if f.watermarkTicker == nil {
		return nil
	}
	return f.watermarkTicker.C
}

func (f *spoutFeed) watermarkIsDue() bool {
	select {
	case <-f.watermarkTicks():
		f.isWatermarkDue = true
	default:
	}
	hasMoved := f.watermarkTicker != nil && f.status.Emitted != f.emittedThen
	return f.isWatermarkDue || hasMoved && f.layout.Now() >= f.askAgainAt
}

// dueWatermarkOfTestInput stands in for the ticker, which would keep a test's clock from ever coming to rest.
func (f *spoutFeed) dueWatermarkOfTestInput() {
	if f.testInput != nil && f.component.Timed {
		f.isWatermarkDue = true
	}
}

// wait returns when the spout's status or the topology's may have changed, or ctx ends; or with true when timeout fires.
func (f *spoutFeed) wait(ctx context.Context, timeout <-chan time.Time) (timedOut bool) {
	f.flow.Flush()
	defer f.setCalling(f.pauseCalling())
	f.dueWatermarkOfTestInput()
	select {
	case <-f.flow.Wake():
	case <-f.statusChanged:
	case <-ctx.Done():
	case <-timeout:
		return true
	}
	return false
}

// waitForRoom is for a spout that awaits credit, is at its pending limit, or is held back for another.
func (f *spoutFeed) waitForRoom(ctx context.Context) {
	f.heldBack.Start(f.layout.Now())
	if f.wait(ctx, f.watermarkTicks()) {
		f.isWatermarkDue = true
	}
	f.heldBack.Stop(f.layout.Now())
}

// waitWhileIdle pauses after a call that emitted nothing.
func (f *spoutFeed) waitWhileIdle(ctx context.Context) {
	f.hadNothing = false
	if f.testInput != nil {
		f.wait(ctx, f.testInput)
		return
	}
	now := f.layout.Now()
	if f.idleSince == 0 {
		f.idleSince = now
	}
	pause := min(max((now-f.idleSince)/8, minIdlePause), maxIdlePause)
	if f.idleTimer == nil {
		f.idleTimer = time.NewTimer(pause)
	} else {
		f.idleTimer.Reset(pause)
	}
	f.wait(ctx, f.idleTimer.C)
	f.idleTimer.Stop()
}

func (*spoutFeed) unprocessed() []flow.Tuple { return nil }

// end returns a turn with the outcomes that have arrived, so that the spout can store how far it got, and deactivates it.
func (f *spoutFeed) end() *step {
	if f.watermarkTicker != nil {
		f.watermarkTicker.Stop()
	}
	f.poll()
	last := f.newTurn(false)
	last.checkpoints.barrier = 0
	f.owesNews.Store(false)
	return last
}
