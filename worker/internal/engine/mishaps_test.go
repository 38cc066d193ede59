package engine

import (
	"context"
	"math"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

func TestATupleDroppedWithoutAVerdictPinsNothing(t *testing.T) {
	var dropped testenv.List[weak.Pointer[topology.Tuple]]
	r := run(t, func(b *topology.Builder) {
		b.MessageTimeout(time.Hour)
		b.Spout("numbers", (&source{count: 1000}).spout)
		b.Bolt("forgetful", plain(func(_ context.Context, in *topology.Tuple, _ *topology.Collector) {
			dropped.Add(weak.Make(in))
		})).ShuffleGrouping("numbers")
	})
	r.await("all are executed", func() bool { return dropped.Len() == 1000 })
	if runtime.GC(); dropped.All()[100].Value() != nil {
		t.Error("the engine keeps a tuple that the bolt has let go of")
	}
}

func TestAcksResumeSoonAfterAFastBoltTurnsSlow(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: math.MaxInt, replay: true}
		var executed atomic.Int64
		simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("relay", basic(relay)).ShuffleGrouping("numbers")
			b.BasicBolt("store", basic(func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) {
				if executed.Add(1) > 20_000 {
					sleep(ctx, 50*time.Millisecond)
				}
			})).ShuffleGrouping("relay")
		})
		time.Sleep(2 * time.Minute)
		acked, failed := numbers.acked(), len(numbers.failures())
		if time.Sleep(10 * time.Second); numbers.acked()-acked < 190 || len(numbers.failures()) > failed {
			t.Errorf("of 200 tuples' work, %d were acked, and %d more failed", numbers.acked()-acked, len(numbers.failures())-failed)
		}
	})
}

func TestReplayingABadEmitStopsNothingElse(t *testing.T) {
	numbers := &source{count: 100, replay: true, emit: func(out *topology.SpoutCollector, n int) {
		if n == 10 {
			out.EmitTracked(n, struct{}{})
		} else {
			out.EmitTracked(n, n)
		}
	}}
	r := run(t, func(b *topology.Builder) {
		b.Spout("numbers", numbers.spout)
		b.BasicBolt("sink", basic(drop)).ShuffleGrouping("numbers")
	})
	r.await("the good tuples are acked", func() bool { return numbers.acked() == 99 && len(numbers.failures()) > 1 })
}

func TestACleanupThatHeedsItsDeadlineIsNotBlamed(t *testing.T) {
	expectCleanStop(t, hooked(nothing, func(ctx context.Context) error {
		<-ctx.Done()
		time.Sleep(time.Millisecond)
		return nil
	}))
}

func TestASharedValuesContextOutlivesCleanup(t *testing.T) {
	pool := topology.Share(func(ctx context.Context) (context.Context, error) { return ctx, nil }, nil)
	use := func(ctx context.Context) error {
		opened, err := pool.Get(ctx)
		if err != nil {
			return err
		}
		return opened.Err()
	}
	expectCleanStop(t, hooked(use, use))
}

func TestAStopInterruptsTheOpeningOfASharedValue(t *testing.T) {
	pool := topology.Share(func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() }, nil)
	expectCleanStop(t, hooked(func(ctx context.Context) error { _, err := pool.Get(ctx); return err }, nothing))
}

func expectCleanStop(t *testing.T, bolt func() topology.BasicBolt) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", new(source).spout)
			b.BasicBolt("bolt", bolt)
		})
		synctest.Wait()
		if err := r.worker(0).stop(); err != nil {
			t.Error(err)
		}
		time.Sleep(time.Second) // a bubble must outlive a task that was given up on
	})
}
