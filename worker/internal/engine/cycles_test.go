package engine

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

func TestTuplesDoNotTimeOutOnTheirWayRoundACycle(t *testing.T) {
	testenv.SkipVolumeIfShort(t)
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
						if in.Int(0) == 0 {
							runtime.Gosched() // so that the spout keeps up, and the entrance is never idle
						}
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

func TestABackloggedCycleStaysBusyAndNothingTimesOut(t *testing.T) {
	for _, c := range []struct {
		laps                              int64
		tasks, entranceCalls, onwardCalls int
		entrance, onward                  time.Duration
	}{
		{20, 4, 1, 1, 0, 20 * time.Millisecond},
		{20, 1, 64, 1, time.Millisecond, 20 * time.Millisecond},
		{20, 1, 1, 32, 0, 100 * time.Millisecond},
		{20, 1, 200, 1, 50 * time.Millisecond, 10 * time.Millisecond},
		{200, 1, 1, 1, 0, 5 * time.Millisecond},
		{10, 8, 1, 1, 0, 100 * time.Millisecond},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				numbers := &source{count: 1 << 30, emit: func(out *topology.SpoutCollector, n int) { out.EmitTracked(n, 0) }}
				simulate(t, func(b *topology.Builder) {
					b.Spout("numbers", numbers.spout)
					b.BasicBolt("a", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
						time.Sleep(c.entrance)
						out.Emit(in.Int(0) + 1)
					})).ShuffleGrouping("numbers").ShuffleGrouping("b").Parallelism(c.tasks).Concurrency(c.entranceCalls)
					b.BasicBolt("b", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
						time.Sleep(c.onward)
						if in.Int(0) < c.laps {
							out.Emit(in.Int(0))
						}
					})).ShuffleGrouping("a").Parallelism(c.tasks).Concurrency(c.onwardCalls)
				})
				time.Sleep(100 * time.Second)
				possible := c.tasks * c.onwardCalls * int(100*time.Second/c.onward) / int(c.laps)
				if numbers.acked() < possible*2/3 || len(numbers.failures()) > 0 {
					t.Errorf("%d acked and %d failed of a possible %d", numbers.acked(), len(numbers.failures()), possible)
				}
			})
		})
	}
}

// Five tuples go round, with a pause, until the tuple that they wait for has come.
func TestTuplesThatWaitInACycleLetOthersIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 6, emit: func(out *topology.SpoutCollector, n int) {
			if n == 5 {
				time.Sleep(time.Second)
			}
			out.EmitTracked(n, n)
		}}
		var hasCome atomic.Bool
		simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("join", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
				if in.Int(0) == 5 {
					hasCome.Store(true)
				} else if !hasCome.Load() {
					out.Emit(in.Int(0))
				}
			})).ShuffleGrouping("numbers").ShuffleGrouping("retry")
			b.BasicBolt("retry", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
				time.Sleep(20 * time.Millisecond)
				out.Emit(in.Int(0))
			})).ShuffleGrouping("join")
		})
		time.Sleep(2 * time.Minute)
		if !numbers.eachAckedOnce() {
			t.Errorf("%d of 6 were acked; failures: %v", numbers.acked(), numbers.failures())
		}
	})
}

// The cycle is a retry path that no tuple takes.
func TestARetryPathDoesNotSlowItsBolts(t *testing.T) {
	for _, c := range []struct {
		name   string
		uneven bool
	}{{"fields", false}, {"shuffle", true}} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				numbers := &source{count: 1 << 30}
				simulate(t, func(b *topology.Builder) {
					b.Spout("numbers", numbers.spout)
					b.BasicBolt("route", basic(relay)).ShuffleGrouping("numbers").ShuffleGrouping("fetch")
					fetch := b.BasicBolt("fetch", basic(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) {
						pause := 20 * time.Millisecond
						if c.uneven {
							pause = time.Duration(uint64(in.Int(0))*0x9e3779b97f4a7c15>>40%41) * time.Millisecond
						}
						time.Sleep(pause)
					})).Parallelism(16)
					if c.uneven {
						fetch.ShuffleGrouping("route")
					} else {
						fetch.FieldsGrouping("route", "n")
					}
				})
				time.Sleep(time.Minute)
				const possible = 16 * int(time.Minute/(20*time.Millisecond))
				if numbers.acked() < possible*9/10 {
					t.Errorf("%d acked and %d failed of a possible %d", numbers.acked(), len(numbers.failures()), possible)
				}
			})
		})
	}
}
