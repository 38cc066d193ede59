package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
)

// watermarkRetry is how long after a crash in a bolt's Watermark its next instance is told that watermark, unless another
// comes first. Meanwhile the tuples that failed with the crash can be replayed, and are not late.
const watermarkRetry = time.Second

// A boltFeed gives a bolt its batches, ticks and watermarks.
type boltFeed struct {
	*task
	input *flow.Input

	// inHand is the batch that is being executed. What a crash leaves of it goes to the next instance.
	inHand step
	tick   step
	// handedOver is when the loop was given the batch or the tick that it has now.
	handedOver time.Duration
	// pacer interrupts the task once it has been busy for a horizon, so that a batch which has turned slow holds up
	// neither credit nor ticks, and can be shed. It runs while isPacing.
	pacer    *time.Timer
	isPacing atomic.Bool

	tickInterval time.Duration
	// ticker holds at most one tick, however long the bolt is busy. It is nil without an interval, or an instance.
	ticker *time.Ticker

	watermarks watermarkQueue
	advancing  step
	// heard is the task's watermark, and told the latest that an instance has got through.
	heard, told flow.Watermark
	// mustRetell says that a new instance has yet to be given told. retry, unless nil, fires when it is to be given heard.
	mustRetell bool
	retry      <-chan time.Time
}

func newBoltFeed(t *task) *boltFeed {
	f := &boltFeed{task: t, input: t.flow.Input, tickInterval: config.TickInterval.Get(t.component.Config)}
	f.watermarks.init(&t.flow.Output, t.component.Timed)
	return f
}

func (f *boltFeed) begin() {
	if f.tickInterval > 0 {
		f.ticker = time.NewTicker(f.tickInterval)
	}
	f.mustRetell = f.told != flow.Watermark{}
	if f.heard != f.told && f.retry == nil {
		f.retry = time.After(watermarkRetry)
	}
}

func (f *boltFeed) next(ctx context.Context) *step {
	if f.mustRetell {
		// If telling it crashes this instance too, the next one starts without it, and gets on with its tuples.
		standing := f.told
		f.mustRetell, f.told = false, flow.Watermark{}
		return f.watermarkStep(standing)
	}
	for f.mayGoOn(ctx) {
		if st := f.dueStep(); st != nil {
			return st
		}
		if st := f.inputStep(); st != nil {
			return st
		}
		if st := f.wait(ctx, nil); st != nil {
			return st
		}
	}
	return nil
}

func (f *boltFeed) ticks() <-chan time.Time {
	if f.ticker == nil {
		return nil
	}
	return f.ticker.C
}

// dueStep returns one whose time has come, or nil.
func (f *boltFeed) dueStep() *step {
	if f.ticker == nil && f.retry == nil {
		return nil
	}
	select {
	case <-f.ticks():
		return f.tickStep()
	case <-f.retry:
		return f.latestWatermarkStep()
	default:
		return nil
	}
}

// wait returns a step whose time has come, or nil when there may be input, the alarm has rung or ctx has ended.
func (f *boltFeed) wait(ctx context.Context, alarm <-chan time.Time) *step {
	f.flow.Flush()
	defer f.setCalling(f.pauseCalling())
	select {
	case <-f.ticks():
		return f.tickStep()
	case <-f.retry:
		return f.latestWatermarkStep()
	case <-f.flow.Wake():
	case <-alarm:
	case <-ctx.Done():
	}
	return nil
}

// inputStep returns the rest of the batch in hand, or else the next event of the input, or nil if that has none.
func (f *boltFeed) inputStep() *step {
	for {
		var now time.Duration
		if f.inHand.left() > 0 {
			now = f.layout.Now()
		} else {
			next, ok := f.input.Next()
			if !ok {
				return nil
			}
			if next.Kind == flow.KindWatermark {
				f.heard = next.Watermark
				return f.latestWatermarkStep()
			}
			if next.Kind != flow.KindData {
				continue // a tracked topology has no use for barriers and ends
			}
			now = f.layout.Now()
			f.inHand.batch = f.newBatch(f.input.Open(next, now))
		}
		if !f.shed(now) {
			f.handedOver = now
			f.pace()
			return &f.inHand
		}
	}
}

func (f *boltFeed) newBatch(tuples []flow.Tuple) batch {
	return batch{tuples: tuples, feed: f, span: f.watermarks.enter(len(tuples))}
}

// shed drops the rest of the batch in hand, and returns true, if its trees have timed out.
func (f *boltFeed) shed(now time.Duration) bool {
	rest := f.unprocessed()
	if !f.input.IsStale(&rest[0], now) {
		return false
	}
	if !f.input.Shed(rest) {
		f.interrupt() // to look again after the next tuple
		return false
	}
	f.watermarks.leave(f.inHand.span, len(rest))
	f.inHand.batch = batch{}
	return true
}

// pace starts the pacer unless it runs. It is not started afresh for each batch, which would cost more than most do.
func (f *boltFeed) pace() {
	if f.isPacing.Load() {
		return
	}
	f.isPacing.Store(true)
	if f.pacer != nil {
		f.pacer.Reset(f.layout.Horizon)
		return
	}
	f.pacer = time.AfterFunc(f.layout.Horizon, func() {
		f.isPacing.Store(false)
		f.interrupt()
	})
}

func (f *boltFeed) tickStep() *step {
	f.handedOver = f.layout.Now()
	f.tick.batch = f.newBatch(flow.NewTick(f.tickInterval))
	return &f.tick
}

func (f *boltFeed) latestWatermarkStep() *step {
	f.retry = nil
	return f.watermarkStep(f.heard)
}

func (f *boltFeed) watermarkStep(w flow.Watermark) *step {
	f.advancing.isWatermark, f.advancing.watermark = true, w
	return &f.advancing
}

func (f *boltFeed) advanced(own flow.Watermark) {
	f.told = f.advancing.watermark
	f.watermarks.add(own)
}

func (f *boltFeed) processed(st *step) {
	now := f.layout.Now()
	if st == &f.tick {
		st.given = len(st.tuples) // a tick that was not taken is missed
		// A tick that used up most of the interval starts it afresh, so that slow ticks cannot starve the tuples.
		if now-f.handedOver > f.tickInterval*3/4 {
			f.ticker.Reset(f.tickInterval)
		}
	}
	if executed := st.tuples[st.accounted:st.given]; len(executed) > 0 {
		part{executed, f, st.span}.finish(now-f.handedOver, now)
		st.accounted = st.given
	}
	if st.left() == 0 {
		st.batch = batch{}
	}
}

func (f *boltFeed) unprocessed() []flow.Tuple { return f.inHand.tuples[f.inHand.given:] }

func (f *boltFeed) end() *step {
	if f.tick.tuples != nil {
		f.processed(&f.tick)
	}
	f.processed(&f.inHand)
	if f.ticker != nil {
		f.ticker.Stop()
		f.ticker = nil
	}
	return nil
}
