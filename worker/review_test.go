package worker

import (
	"context"
	"math"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/topology"
)

func TestReviewForgottenAcksPinNothing(t *testing.T) {
	text := strings.Repeat("x", 1000)
	numbers := &source{count: 400_000, emit: func(out *topology.SpoutCollector, n int) { out.EmitTracked(n, text) }}
	var seen atomic.Int64
	r := run(t, func(b *topology.Builder) {
		b.Spout("numbers", numbers.spout)
		b.Bolt("filter", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
			if seen.Add(1)%20 != 0 { // the path that drops a tuple forgets to ack it, and keeps no reference
				out.Ack(in)
			}
		})).ShuffleGrouping("numbers")
	})
	r.await("all executed", func() bool { return seen.Load() == 400_000 })
	runtime.GC()
	var m runtime.MemStats
	if runtime.ReadMemStats(&m); m.HeapAlloc > 100<<20 {
		t.Errorf("%d MB live", m.HeapAlloc>>20)
	}
}

func TestReviewAWideBoltBeforeASlowOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: math.MaxInt, replay: true}
		var executed atomic.Int64
		simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("fetch", basic(relay)).Concurrency(200).ShuffleGrouping("numbers")
			b.BasicBolt("store", taking(200*time.Millisecond, &executed)).ShuffleGrouping("fetch")
		})
		for range 5 {
			time.Sleep(time.Minute)
			t.Logf("executed %d acked %d timed out %d", executed.Load(), numbers.acked(), len(numbers.failures()))
		}
		if len(numbers.failures()) > 0 {
			t.Fail()
		}
	})
}

func TestReviewABoltThatSlowsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: math.MaxInt, replay: true}
		var executed atomic.Int64
		simulate(t, func(b *topology.Builder) {
			b.Workers(3)
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("relay", basic(relay)).ShuffleGrouping("numbers")
			b.BasicBolt("store", basic(func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) {
				if executed.Add(1) > 200_000 {
					sleep(ctx, 10*time.Millisecond)
				}
			})).ShuffleGrouping("relay")
		})
		for range 8 {
			time.Sleep(2 * time.Minute)
			t.Logf("executed %d acked %d timed out %d", executed.Load(), numbers.acked(), len(numbers.failures()))
		}
		if len(numbers.failures()) > 0 {
			t.Fail()
		}
	})
}

func TestReviewOneBadEmitThatIsReplayedStopsNothingElse(t *testing.T) {
	numbers := &source{count: 100, replay: true, emit: func(out *topology.SpoutCollector, n int) {
		if n == 10 {
			out.EmitTracked(n, struct{}{})
		} else {
			out.EmitTracked(n, n)
		}
	}}
	run(t, func(b *topology.Builder) {
		b.Spout("numbers", numbers.spout)
		b.BasicBolt("sink", basic(drop)).ShuffleGrouping("numbers")
	})
	if time.Sleep(time.Second); numbers.acked() != 99 {
		t.Errorf("%d of 99 good tuples acked; Fail was called %d times", numbers.acked(), len(numbers.failures()))
	}
}

func TestReviewACleanupThatHeedsItsDeadlineIsNotBlamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", new(source).spout)
			b.BasicBolt("tidy", hooked(nothing, func(ctx context.Context) error { <-ctx.Done(); time.Sleep(time.Millisecond); return nil }))
		})
		synctest.Wait()
		if err := r.worker(0).stop(); err != nil {
			t.Error(err)
		}
		time.Sleep(time.Second)
	})
}

func TestReviewDrainWaitsForNextTuple(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 1, emit: func(out *topology.SpoutCollector, n int) { time.Sleep(100 * time.Millisecond); out.EmitTracked(n, n) }}
		var executed atomic.Int64
		r := newRig(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("sink", taking(0, &executed)).ShuffleGrouping("numbers")
		})
		local := StartLocal(r.plan, r.conf, r.log)
		time.Sleep(10 * time.Millisecond)
		_ = local.Drain(t.Context())
		_ = local.Close()
		if executed.Load() != 1 || !numbers.allEnded() {
			t.Errorf("drained, yet emitted %d, executed %d, acked %d, failed %d", numbers.emitted(), executed.Load(), numbers.acked(), len(numbers.failures()))
		}
	})
}

func TestReviewASharedValuesContextOutlivesCleanup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := topology.Share(func(ctx context.Context) (context.Context, error) { return ctx, nil }, nil)
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", new(source).spout)
			b.BasicBolt("user", hooked(
				func(ctx context.Context) error { _, err := pool.Get(ctx); return err },
				func(ctx context.Context) error { opened, _ := pool.Get(ctx); return opened.Err() }))
		})
		synctest.Wait()
		if err := r.worker(0).stop(); err != nil {
			t.Error(err)
		}
	})
}

func TestReviewAHungExecuteIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 10}
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("sink", basic(func(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) {
				if in.Int(0) == 3 {
					<-ctx.Done()
				}
			})).ShuffleGrouping("numbers")
		})
		if time.Sleep(time.Hour); len(r.errorsOf("sink")) == 0 {
			t.Errorf("hung for an hour, nothing reported; acked %d failed %d", numbers.acked(), len(numbers.failures()))
		}
	})
}
