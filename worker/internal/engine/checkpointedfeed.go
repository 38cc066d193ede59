package engine

import (
	"context"
	"math"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/program"
)

// leastSlice is the shortest time that a task gives to its state's own work, or to its due timers and retries, before
// it turns to its input again.
const leastSlice = time.Millisecond

// A checkpointedFeed is a bolt's feed for one run of a checkpointed topology. It adds to the batches and ticks of a
// [boltFeed], and sheds nothing. See alignment.go for barriers, eventtime.go and clocktimers.go for watermarks and timers,
// abreast.go for senders that are ahead, and judging.go and shellsuspects.go for failures.
type checkpointedFeed struct {
	*boltFeed
	// progress is as of the last review. acksAtStart is its count of acks when the run began.
	progress    flow.Progress
	acksAtStart int64
	isRestored  bool

	// batchInHand is the batch being executed, of which position tuples have been given to the bolt or set aside.
	// isFromInput is false for a timer or a retry.
	batchInHand []flow.Tuple
	position    int
	isFromInput bool

	// load is what a courier last said, and hasAsked says that a checkpoint has been asked for since its last barrier.
	load     program.CourierLoad
	hasAsked bool

	alignment alignment
	leads     leads
	retries   retryList
	// lastFailed is a copy of the tuple that a child failed last.
	lastFailed   *flow.Tuple
	lastFailedAt time.Duration
	childEnd     childEnd
	childGate    childGate
	timerGate    timerGate

	// incoming watermarks wait for earlier retries, and outgoing ones for earlier batches too.
	incoming, outgoing markQueue
	// eventTime is the latest watermark that the task has got through, in any run, as [flow.Watermark.Micros].
	eventTime    int64
	endedSenders int
	hasEnded     bool

	// hasStateWork says that the state has more to do between batches, which it last did at workedAt.
	hasStateWork bool
	workedAt     time.Duration
	// inputDueAt is when timers and retries must let a batch go first, or 0 if none has been taken since the last batch.
	inputDueAt time.Duration
	alarm      *time.Timer
}

func newCheckpointedFeed(t *task) *checkpointedFeed {
	f := &checkpointedFeed{boltFeed: newBoltFeed(t), acksAtStart: t.flow.Input.Progress().Acks}
	f.timerGate.passedAt = time.Now()
	f.watermarks.spans = nil // outgoing takes their place
	return f
}

func (f *checkpointedFeed) next(ctx context.Context) *step {
	for f.mayGoOn(ctx) {
		st, err := f.nextStep(ctx)
		if err != nil {
			f.loseRun(err)
			return nil
		}
		if st != nil {
			return st
		}
	}
	return nil
}

// nextStep returns nil if the loop is to look again.
func (f *checkpointedFeed) nextStep(ctx context.Context) (*step, error) {
	if !f.isRestored {
		return f.restore()
	}
	if err := f.catchUp(ctx); err != nil || ctx.Err() != nil {
		return nil, err
	}
	if f.mustTellOfBarrier() {
		return f.barrierStep(), nil
	}
	if st := f.dueStep(); st != nil {
		return st, nil
	}
	if f.waitsForChild() {
		return f.await(ctx)
	}
	if f.position < len(f.batchInHand) {
		return f.restOfBatch(), nil
	}
	if f.alignment.keepsInputOut() {
		return f.await(ctx)
	}
	if st, err := f.eventTimeStep(); st != nil || err != nil {
		return st, err
	}
	f.sendEnd()

	inputIsDue := f.inputDueAt != 0 && f.layout.Now() >= f.inputDueAt
	if !inputIsDue {
		if st, err := f.timerOrRetry(); st != nil || err != nil {
			return st, err
		}
	}
	f.inputDueAt = 0
	if f.takeEvent() || inputIsDue {
		return nil, nil
	}
	return f.await(ctx)
}

// restore takes up what the checkpoint has for the task. It returns the step that tells the bolt its watermark, if any.
func (f *checkpointedFeed) restore() (*step, error) {
	f.isRestored = true
	watermark, retries, err := f.state.Restored()
	if err != nil {
		return nil, err
	}
	f.copyReadsFor(f.copyingBarriers)
	f.eventTime = watermark
	if err := f.restoreRetries(retries); err != nil {
		return nil, err
	}
	if f.eventTime < watermark {
		f.incoming.add(0, flow.Watermark{Micros: watermark}) // behind the restored retries
	}
	f.mustRetell = f.eventTime > 0
	if f.mustRetell {
		return f.watermarkStep(flow.Watermark{Micros: f.eventTime}), nil
	}
	return nil, nil
}

// catchUp does all that follows from the calls so far.
func (f *checkpointedFeed) catchUp(ctx context.Context) error {
	if err := f.review(nil); err != nil {
		return err
	}
	// A call that the end of the run has cut short may have acked a tuple without doing its work.
	if ctx.Err() != nil {
		return nil
	}
	f.awaitsRetry.Store(len(f.retries.all) > 0 && f.retries.find((*retry).isStubborn) == nil)
	f.sendWatermarks()
	f.tendBarrier()
	f.tendLeads()
	f.tendCourier()
	if f.hasState && f.state.IsDirty() {
		f.noteChange()
	}
	return f.workOnState()
}

// workOnState gives the state as much time as the batches have just taken, so that slow ones do not hold up a checkpoint.
func (f *checkpointedFeed) workOnState() (err error) {
	if !f.hasState && !f.hasStateWork {
		return nil
	}
	limit := leastSlice
	if f.hasStateWork && f.workedAt != 0 {
		limit = max(limit, f.layout.Now()-f.workedAt)
	}
	f.hasStateWork, err = f.state.Work(limit)
	f.workedAt = 0
	if f.hasStateWork {
		f.workedAt = f.layout.Now()
	}
	return err
}

// timerOrRetry returns a clock timer or a retry whose time has come, or nil.
func (f *checkpointedFeed) timerOrRetry() (st *step, err error) {
	if r := f.retries.soonest(); r != nil && r.due <= f.layout.Now() {
		st = f.retryStep(r)
	} else if f.hasState {
		st, err = f.clockTimerStep()
	}
	if st != nil && f.inputDueAt == 0 {
		f.inputDueAt = f.handedOver + leastSlice
	}
	return st, err
}

// retryStep returns nil if the tuple has turned out to be poison, or must wait for a child.
func (f *checkpointedFeed) retryStep(r *retry) *step {
	if f.setAsideIfPoison(r.tuple) {
		f.dropRetry(r)
		return nil
	}
	if !f.admitToChild(r.tuple) {
		return nil
	}
	f.takeInHand(f.input.Reopen(r.tuple, f.layout.Now()))
	r.attempt = &f.batchInHand[0]
	return f.handOver(1)
}

// takeEvent takes the next event of the input, and reports whether there was one.
func (f *checkpointedFeed) takeEvent() bool {
	if f.retries.isFull() {
		f.setWaiting("takes no input while so many of its tuples await a retry")
		return false
	}
	if f.courierPushesBack() {
		f.setWaiting("takes no input until its store has taken the rows that wait")
		return false
	}
	e, ok := f.input.Next()
	switch {
	case !ok:
	case e.Kind == flow.KindData:
		f.takeInHand(f.input.Open(e, f.layout.Now()))
		f.isFromInput = true
		f.noteLead(e)
	case e.Kind == flow.KindWatermark:
		f.incoming.add(f.progress.Taken, e.Watermark)
		f.leads.floor = e.Watermark.Micros
	case e.Kind == flow.KindBarrier:
		f.takeBarrier(e)
	case e.Kind == flow.KindEnd:
		f.takeEnd(e.Watermark)
	}
	return ok
}

func (f *checkpointedFeed) takeInHand(tuples []flow.Tuple) {
	f.batchInHand, f.position, f.isFromInput = tuples, 0, false
}

// restOfBatch returns the next tuples that the bolt can execute. If the very next is not one, it sets that aside or
// leaves it to wait, and returns nil.
func (f *checkpointedFeed) restOfBatch() *step {
	all := f.batchInHand
	if !f.isFromInput || len(f.retries.keys) == 0 && !f.mayMeetPoison() && !f.limitsChild() {
		return f.handOver(len(all))
	}
	end := f.position
	for end < len(all) && f.isOrdinary(&all[end]) {
		end++
	}
	if end > f.position {
		return f.handOver(end)
	}
	if t := &all[f.position]; f.mustWait(t) {
		f.addRetry(t.Copy(), f.progress.Taken)
	} else if !f.setAsideIfPoison(t) {
		return f.handOverIfAdmitted(t)
	}
	f.input.SetAside(all[f.position:][:1])
	f.position++
	return nil
}

// handOverIfAdmitted returns the step for t, the next tuple of the batch in hand, or nil if it must wait for a child.
func (f *checkpointedFeed) handOverIfAdmitted(t *flow.Tuple) *step {
	if !f.admitToChild(t) {
		return nil
	}
	return f.handOver(f.position + 1)
}

// handOver returns the step for the batch in hand, from its position up to end.
func (f *checkpointedFeed) handOver(end int) *step {
	f.inHand.batch = batch{tuples: f.batchInHand[:end], given: f.position, accounted: f.position, feed: f.boltFeed}
	f.handedOver = f.layout.Now()
	f.pace()
	return &f.inHand
}

// lastGiven returns the tuple of the latest call on the task's own goroutine, if the step in hand has had one.
func (f *checkpointedFeed) lastGiven() *flow.Tuple {
	if f.inHand.given == f.inHand.accounted {
		return nil
	}
	return &f.inHand.tuples[f.inHand.given-1]
}

func (f *checkpointedFeed) processed(st *step) {
	if st.checkpoint != 0 {
		return
	}
	last := f.lastGiven()
	if st == &f.inHand {
		f.position = st.given
	}
	f.boltFeed.processed(st)
	f.inHand.batch = batch{}
	if f.position == len(f.batchInHand) {
		if f.isFromInput && f.keepsNoTuples {
			f.input.Recycle(f.batchInHand)
		}
		f.takeInHand(nil)
	}
	// A failure interrupts the task, and must be judged before another call can edit the state.
	if f.interrupted.Load() && f.run.ctx.Err() == nil {
		if err := f.review(last); err != nil {
			f.loseRun(err)
		}
	}
}

// await returns a tick, or nil when there may be something to do.
func (f *checkpointedFeed) await(ctx context.Context) (*step, error) {
	pause, err := f.pause()
	if pause <= 0 || err != nil {
		f.flow.Flush()
		return nil, err
	}
	if pause == forever {
		return f.wait(ctx, nil), nil
	}
	if f.alarm == nil {
		f.alarm = time.NewTimer(pause)
	} else {
		f.alarm.Reset(pause)
	}
	defer f.alarm.Stop()
	return f.wait(ctx, f.alarm.C), nil
}

const (
	forever = time.Duration(math.MaxInt64)
	// longestTimerPause lets timers follow a clock that is set forward.
	longestTimerPause = time.Second
)

// pause returns how long the task has nothing to do, unless its input or its bolt wakes it.
func (f *checkpointedFeed) pause() (time.Duration, error) {
	if f.hasStateWork {
		return 0, nil
	}
	if f.childGate.awaited != 0 {
		return childPoll, nil
	}
	if a := &f.alignment; a.keepsInputOut() && a.heldSince != 0 {
		return f.patienceEnds() - f.layout.Now(), nil
	} else if a.keepsInputOut() {
		return forever, nil
	}
	pause := forever
	if len(f.leads.paused) > 0 {
		pause = racePeriod
	}
	if r := f.retries.soonest(); r != nil {
		pause = min(pause, r.due-f.layout.Now())
	}
	if !f.hasState {
		return pause, nil
	}
	if !f.load.WakeAt.IsZero() {
		pause = min(pause, time.Until(f.load.WakeAt))
	}
	at, ok, err := f.state.NextTimer(keyed.ByClock)
	if ok {
		pause = min(pause, f.untilClockTimer(at), longestTimerPause)
	}
	return pause, err
}
