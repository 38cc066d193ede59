package engine

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/topology"
)

func TestABoltThatTurnsSlowHoldsItsSpoutForOneTimeoutAtMost(t *testing.T) {
	slowly := func(ctx context.Context, executed *atomic.Int64) {
		if executed.Add(1) > 20_000 {
			sleep(ctx, 200*time.Millisecond)
		}
	}
	for name, add := range map[string]func(*topology.Builder, *atomic.Int64) *topology.BoltDeclarer{
		"basic": func(b *topology.Builder, executed *atomic.Int64) *topology.BoltDeclarer {
			return b.BasicBolt("store", basic(func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) { slowly(ctx, executed) }))
		},
		"concurrent": func(b *topology.Builder, executed *atomic.Int64) *topology.BoltDeclarer {
			return b.BasicBolt("store", basic(func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) { slowly(ctx, executed) })).Concurrency(2)
		},
		"plain": func(b *topology.Builder, executed *atomic.Int64) *topology.BoltDeclarer {
			return b.Bolt("store", plain(func(ctx context.Context, in *topology.Tuple, out *topology.Collector) {
				slowly(ctx, executed)
				out.Ack(in)
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
				numbers := &source{count: math.MaxInt}
				simulate(t, func(b *topology.Builder) {
					b.Workers(workers)
					b.Spout("numbers", numbers.spout)
					add(b, new(atomic.Int64)).ShuffleGrouping("numbers")
				})
				time.Sleep(35 * time.Second)
				acked, failed := numbers.acked(), len(numbers.failures())
				time.Sleep(10 * time.Second)
				if numbers.acked()-acked < 45 || len(numbers.failures()) > failed {
					t.Errorf("in the next 10 s, %d were acked and %d more failed", numbers.acked()-acked, len(numbers.failures())-failed)
				}
			})
		})
	}
}

func TestABatchWhoseTimeoutTheBoltResetsIsNotShed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const fastTuples, slowTuples = 20_000, 10
		numbers := &source{count: fastTuples + 1}
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("split", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
				if in.Int(0) < fastTuples {
					out.Emit(0)
					return
				}
				time.Sleep(10 * time.Millisecond) // so that what follows is one batch
				for range slowTuples {
					out.Emit(1)
				}
			})).ShuffleGrouping("numbers")
			b.BasicBolt("patient", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
				if in.Int(0) == 1 {
					out.ResetTimeout(in)
					time.Sleep(10 * time.Second)
				}
			})).ShuffleGrouping("split")
		})
		r.await("all end", numbers.allEnded)
		if !numbers.eachAckedOnce() {
			t.Errorf("failures: %v", numbers.failures())
		}
	})
}

// One tree has 40 pieces of a second each. The last bolt resets its timeout for each piece.
func TestTheRestOfALiveTreeIsNotShed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const big = 5000
		numbers := &source{count: big + 1, emit: func(out *topology.SpoutCollector, n int) {
			if n == big {
				time.Sleep(500 * time.Millisecond)
			}
			out.EmitTracked(n, n)
		}}
		simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("split", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
				out.Emit(in.Int(0))
				for i := 1; in.Int(0) == big && i < 40; i++ {
					out.Emit(in.Int(0))
				}
			})).ShuffleGrouping("numbers")
			b.BasicBolt("work", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
				if in.Int(0) == big {
					time.Sleep(time.Second)
				}
				out.Emit(in.Int(0))
			})).ShuffleGrouping("split")
			b.BasicBolt("progress", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
				out.ResetTimeout(in)
			})).ShuffleGrouping("work")
		})
		time.Sleep(2 * time.Minute)
		if !numbers.eachAckedOnce() {
			t.Errorf("failures: %v", numbers.failures())
		}
	})
}
