package worker

import (
	"context"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/topology"
)

// An openBatch is a batch whose tuples are being given to a bolt.
type openBatch struct {
	flow.Batch
	tuples []flow.Tuple
	// given counts the tuples that the bolt has been given.
	given   int
	started time.Duration
}

// A feed gives one instance of a bolt its batches and its ticks.
type feed struct {
	*task
	canHold      bool
	tickInterval time.Duration
	// ticker holds at most one tick, however long the bolt is busy. It is nil without an interval.
	ticker *time.Ticker
	// ticked is when the tick in hand was given, or 0.
	ticked time.Duration
	// onMark takes the task's watermark, after all the batches that came before it.
	onMark func(flow.Mark)
}

func (t *task) newFeed(canHold bool, onMark func(flow.Mark)) *feed {
	f := &feed{task: t, canHold: canHold, onMark: onMark, tickInterval: config.TickInterval.Get(t.component.Config)}
	if f.tickInterval > 0 {
		f.ticker = time.NewTicker(f.tickInterval)
	}
	return f
}

// next waits for a tick, which it returns, or for a batch, which it puts in hand. It reports false once ctx ends.
func (f *feed) next(ctx context.Context) (tick *flow.Tuple, ok bool) {
	ticks := f.ticks()
	for {
		select {
		case <-ticks:
			return f.tick(), true
		default:
		}
		if f.take() {
			return nil, true
		}
		if tick, ok := f.wait(ctx, ticks); tick != nil || !ok {
			return tick, ok
		}
	}
}

func (f *feed) wait(ctx context.Context, ticks <-chan time.Time) (tick *flow.Tuple, ok bool) {
	f.outbox.Flush()
	defer f.setInline(f.rest())
	select {
	case <-f.inbox.Wake():
		return nil, true
	case <-ticks:
		return f.tick(), true
	case <-ctx.Done():
		return nil, false
	}
}

// take puts the next batch in hand, if there is one.
func (f *feed) take() bool {
	for {
		batch, ok := f.inbox.Pop()
		if !ok {
			return false
		}
		if batch.IsMark() {
			f.onMark(f.heard.Hear(batch))
		} else if now := f.engine.layout.Now(); !f.inbox.Shed(batch, f.outbox, now) {
			f.inHand = openBatch{Batch: batch, tuples: f.outbox.Receive(batch, now, f.canHold).Tuples, started: now}
			return true
		}
	}
}

// ticks starts the interval afresh after a tick that used up most of it, so that slow ticks cannot starve the tuples.
func (f *feed) ticks() <-chan time.Time {
	if f.ticker == nil {
		return nil
	}
	if f.ticked != 0 && f.engine.layout.Now()-f.ticked > f.tickInterval*3/4 {
		f.ticker.Reset(f.tickInterval)
	}
	f.ticked = 0
	return f.ticker.C
}

func (f *feed) tick() *flow.Tuple {
	f.ticked = f.engine.layout.Now()
	return flow.NewTick(f.tickInterval)
}

// run calls execute for each tuple in turn until the engine stops.
func (f *feed) run(ctx context.Context, execute func(*flow.Tuple)) {
	hand, stopping := &f.inHand, &f.engine.stopping
	for !stopping.Load() {
		if hand.tuples == nil {
			if tick, ok := f.next(ctx); !ok {
				return
			} else if tick != nil {
				execute(tick)
				continue
			}
		}
		for hand.given < len(hand.tuples) {
			if stopping.Load() {
				return
			}
			t := &hand.tuples[hand.given]
			hand.given++
			if f.debug {
				f.outbox.Trace(t)
			}
			execute(t)
			f.markWorked()
		}
		now := f.engine.layout.Now()
		f.outbox.Executed(hand.tuples, now-hand.started, now)
		f.inbox.Done(hand.Batch, flow.Amount{Tuples: hand.Tuples, Bytes: len(hand.Data)}, now-hand.started, now)
		*hand = openBatch{}
	}
}

type boltInstance struct {
	*task
	bolt topology.Bolt
	out  *flow.Collector
}

func (b *boltInstance) open(ctx context.Context) error {
	return b.bolt.Prepare(ctx, b.public(), (*topology.Collector)(b.out))
}

func (b *boltInstance) serve(ctx context.Context) error {
	listener, _ := b.bolt.(topology.WatermarkBolt)
	var told int64
	b.newFeed(true, func(m flow.Mark) {
		if listener != nil && m.Micros > told {
			told = m.Micros
			listener.Watermark(ctx, m.Time())
		}
		b.outbox.Mark(m)
	}).run(ctx, func(t *flow.Tuple) { b.bolt.Execute(ctx, (*topology.Tuple)(t)) })
	return nil
}

func (b *boltInstance) abandon(message string) {
	b.outbox.FailHeld(message, b.inHand.tuples[b.inHand.given:])
}

func (b *boltInstance) close(ctx context.Context) error { return b.bolt.Cleanup(ctx) }
