package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/flow"
)

// A concurrentBolt is the adapter of a basic bolt with a concurrency. It hands the tuples, one by one, to a fixed set of
// goroutines. A crash in one call ends the context of the others.
type concurrentBolt struct {
	basicBolt
	calls   chan part
	callers sync.WaitGroup
}

func (b *concurrentBolt) open(ctx context.Context) error {
	if err := b.basicBolt.open(ctx); err != nil {
		return err
	}
	b.calls = make(chan part)
	for i := range b.callStarts {
		c := &caller{concurrentBolt: b, collector: *b.out, started: &b.callStarts[i]}
		b.callers.Go(func() { c.run(ctx) })
	}
	return nil
}

func (b *concurrentBolt) process(ctx context.Context, st *step) error {
	for st.left() > 0 {
		select {
		case b.calls <- st.peek(1):
			st.detach(1)
		case <-ctx.Done():
			return nil
		}
		if b.interrupted.Load() {
			break
		}
	}
	return nil
}

func (b *concurrentBolt) quiesce() error {
	close(b.calls)
	b.callers.Wait()
	return nil
}

// A caller is one of a concurrent bolt's goroutines.
type caller struct {
	*concurrentBolt
	// collector is the caller's own copy, since each call has its own anchor.
	collector flow.Collector
	// started is when the call for current began, or 0 between calls.
	started *atomic.Int64
	current part
}

func (c *caller) run(ctx context.Context) {
	guard(func() error { c.takeCalls(ctx); return nil }, func(crash error) {
		if crash != nil {
			c.collector.Fail(&c.current.tuples[0], summaryOf(crash))
			c.endCall()
			c.crash(crash)
		}
	})
}

func (c *caller) takeCalls(ctx context.Context) {
	for c.awaitCall() {
		t := &c.current.tuples[0]
		now := c.layout.Now()
		c.started.Store(int64(now))
		c.busy.Start(now)
		c.execute(ctx, t, &c.collector)
		c.endCall()
	}
}

// awaitCall makes the next tuple current, and reports false if there will be none. It flushes the task before it waits.
func (c *caller) awaitCall() (ok bool) {
	select {
	case c.current, ok = <-c.calls:
	default:
		c.flow.Flush()
		c.current, ok = <-c.calls
	}
	return ok
}

func (c *caller) endCall() {
	now := c.layout.Now()
	c.busy.Stop(now)
	c.current.finish(now-time.Duration(c.started.Swap(0)), now)
	c.current = part{}
}
