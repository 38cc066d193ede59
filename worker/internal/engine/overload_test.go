package engine

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/topology"
)

func TestTuplesDoNotTimeOutOnTheirWayRoundACycle(t *testing.T) {
	for _, c := range []struct {
		laps, tuples     int64
		entrance, onward time.Duration
	}{
		{20, 3000, time.Millisecond, time.Millisecond},
		{20, 3000, 0, time.Millisecond},
		{20, 3000, time.Millisecond, 0},
		{500, 200, 0, time.Millisecond},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
				numbers := &source{count: int(c.tuples), emit: func(out *topology.SpoutCollector, n int) { out.EmitTracked(n, 0) }}
				r := simulate(t, func(b *topology.Builder) {
					b.Workers(workers)
					b.Spout("numbers", numbers.spout).Set(onWorker, 0)
					b.BasicBolt("a", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
						time.Sleep(c.entrance)
						out.Emit(in.Int(0) + 1)
					})).ShuffleGrouping("numbers").ShuffleGrouping("b").Set(onWorker, 0)
					b.BasicBolt("b", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
						time.Sleep(c.onward)
						if in.Int(0) < c.laps {
							out.Emit(in.Int(0))
						}
					})).ShuffleGrouping("a").Set(onWorker, workers-1)
				})
				// The slower bolt is kept busy for nine tenths of the time.
				time.Sleep(time.Duration(c.laps*c.tuples) * time.Millisecond * 10 / 9)
				if !numbers.eachAckedOnce() {
					t.Errorf("%d were acked and %d failed; %+v", numbers.acked(), len(numbers.failures()), r.statsOf("a")[0].Inputs)
				}
			})
		})
	}
}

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
