package worker

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/topology"
)

type basicInstance struct {
	*task
	bolt topology.BasicBolt
	out  *flow.Collector
}

func (b *basicInstance) open(ctx context.Context) error { return b.bolt.Prepare(ctx, b.public()) }

func (b *basicInstance) serve(ctx context.Context) error {
	if b.component.Concurrency > 1 {
		return b.serveConcurrently(ctx)
	}
	b.newFeed(false, b.outbox.Mark).run(ctx, func(t *flow.Tuple) {
		b.out.SetInput(t)
		if err := b.bolt.Execute(ctx, (*topology.Tuple)(t), (*topology.BasicCollector)(b.out)); err != nil {
			b.fail(ctx, t, err)
		} else if b.debug {
			b.out.Ack(t) // for the log
		}
		b.outbox.Returned(b.inHand.given)
	})
	return nil
}

func (b *basicInstance) fail(ctx context.Context, t *flow.Tuple, err error) {
	b.out.Fail(t, err.Error())
	if ctx.Err() == nil {
		b.report(err)
	}
}

// abandon fails the tuple whose call panicked. Concurrent calls fail their own.
func (b *basicInstance) abandon(message string) {
	if hand := &b.inHand; hand.given > 0 && b.component.Concurrency == 1 {
		b.out.Fail(&hand.tuples[hand.given-1], message)
	}
}

func (b *basicInstance) close(ctx context.Context) error { return b.bolt.Cleanup(ctx) }

// A call is one tuple for a concurrent bolt. A tick has no batch.
type call struct {
	batch flow.Batch
	tuple []flow.Tuple // of length 1
	span  *markSpan    // nil without watermarks
}

// serveConcurrently hands the tuples to a fixed set of goroutines. A panic in one call ends the others' context.
func (b *basicInstance) serveConcurrently(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	calls, gate := make(chan call), newMarkGate(b.outbox)
	defer b.setInline(b.rest())
	for i := range b.callStarts {
		group.Go(func() error { return b.takeCalls(ctx, calls, gate, &b.callStarts[i]) })
	}
	offer := func(c call) bool {
		if b.component.Timed {
			c.span = gate.enter()
		}
		select {
		case calls <- c:
			return true
		case <-ctx.Done():
			return false
		}
	}
	for feed, hand := b.newFeed(false, gate.mark), &b.inHand; ctx.Err() == nil; {
		if hand.given < len(hand.tuples) {
			if offer(call{batch: hand.Batch, tuple: hand.tuples[hand.given:][:1]}) {
				hand.given++
			}
			continue
		}
		*hand = openBatch{}
		if tick, _ := feed.next(ctx); tick != nil {
			offer(call{tuple: []flow.Tuple{*tick}})
		}
	}
	close(calls)
	return group.Wait()
}

func (b *basicInstance) takeCalls(ctx context.Context, calls <-chan call, gate *markGate, start *atomic.Int64) error {
	out := *b.out
	for {
		var c call
		var ok bool
		select {
		case c, ok = <-calls:
		default:
			b.outbox.Flush()
			c, ok = <-calls
		}
		if !ok {
			return nil
		}
		if err := b.call(ctx, c, &out, start); err != nil {
			return err
		}
		if c.span != nil {
			gate.leave(c.span)
		}
	}
}

func (b *basicInstance) call(ctx context.Context, c call, out *flow.Collector, start *atomic.Int64) error {
	t, started := &c.tuple[0], b.engine.layout.Now()
	b.outbox.Trace(t)
	start.Store(int64(started))
	b.inCode.Start(started)
	err := protect(func() error {
		out.SetInput(t)
		if err := b.bolt.Execute(ctx, (*topology.Tuple)(t), (*topology.BasicCollector)(out)); err != nil {
			b.fail(ctx, t, err)
		} else {
			out.Ack(t)
		}
		return nil
	})
	if crash := (*panicError)(nil); errors.As(err, &crash) {
		out.Fail(t, crash.summary)
	} else {
		b.markWorked()
	}
	now := b.engine.layout.Now()
	b.inCode.Stop(now)
	if start.Store(0); !t.IsTick() {
		b.outbox.Executed(c.tuple, now-started, now)
		b.inbox.Done(c.batch, flow.Amount{Tuples: 1, Bytes: t.Size()}, now-started, now)
	}
	return err
}
