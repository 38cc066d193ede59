package engine

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

const queueSize = "topology.executor.receive.buffer.size"

func taking(d time.Duration, executed *atomic.Int64) func() topology.BasicBolt {
	return basic(func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) {
		sleep(ctx, d)
		executed.Add(1)
	})
}

func TestACycleSurvivesASlowCallInBoundedMemory(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		const hops = 10
		numbers := &source{count: 10_000, emit: func(out *topology.SpoutCollector, n int) { out.EmitTracked(n, 0) }}
		var pause sync.Once
		hop := func(slow bool) func() topology.BasicBolt {
			return basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
				if slow && in.Int(0) > 3 {
					pause.Do(func() { time.Sleep(2 * time.Second) })
				}
				if in.Int(0) < hops {
					out.Emit(in.Int(0) + 1)
				}
			})
		}
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Set(queueSize, 8)
			b.Spout("numbers", numbers.spout).Set(onWorker, 0)
			b.BasicBolt("a", hop(false)).ShuffleGrouping("numbers").ShuffleGrouping("c").Set(onWorker, 0)
			b.BasicBolt("b", hop(false)).ShuffleGrouping("a").Set(onWorker, workers-1)
			b.BasicBolt("c", hop(true)).ShuffleGrouping("b").Set(onWorker, 0)
		})
		// The slow bolt is two hops from the entrance, which sees nothing wrong with its own queue.
		most := 200
		if workers > 1 {
			most = 2000 // tuples go on entering until the link's goroutines have had a turn, and brought the news
		}
		time.Sleep(time.Second)
		if numbers.emitted() > most {
			t.Errorf("%d tuples entered the cycle while it was stuck", numbers.emitted())
		}
		if r.await("all end", numbers.allEnded); !numbers.eachAckedOnce() {
			t.Errorf("failures: %v", numbers.failures())
		}
	})
}

func TestACycleThatMultipliesIsCutOff(t *testing.T) {
	numbers := &source{count: 1}
	r := run(t, func(b *topology.Builder) {
		b.Set("topology.worker.max.heap.size.mb", 8)
		b.Spout("numbers", numbers.spout)
		b.BasicBolt("breed", basic(func(_ context.Context, _ *topology.Tuple, out *topology.BasicCollector) {
			out.Emit(1)
			out.Emit(2)
		})).ShuffleGrouping("numbers").ShuffleGrouping("breed")
	})
	r.await("it ends", numbers.allEnded)
	if failures := numbers.failures(); len(failures) != 1 || !strings.Contains(failures[0].Error(), "queued inside its cycle") {
		t.Errorf("the spout heard %v", failures)
	}
}

func TestTinyQueuesAndGreedySpoutsDoNotFreeze(t *testing.T) {
	for workers := 1; workers <= 2; workers++ {
		t.Run(strconv.Itoa(workers), func(t *testing.T) {
			numbers := &source{count: 3000, perCall: 1000, replay: true}
			var tried sync.Map
			r := run(t, func(b *topology.Builder) {
				b.Workers(workers)
				b.Set(queueSize, 2)
				b.Spout("numbers", numbers.spout)
				b.BasicBolt("relay", basic(relay)).ShuffleGrouping("numbers")
				b.BasicBolt("flaky", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
					if _, again := tried.LoadOrStore(in.Int(0), true); !again {
						return errors.New("first try")
					}
					return nil
				})).FieldsGrouping("relay", "n")
			})
			if r.await("all are acked", numbers.allAcked); !numbers.eachAckedOnce() || len(numbers.failures()) != 3000 {
				t.Errorf("%d acks and %d failures", numbers.acked(), len(numbers.failures()))
			}
		})
	}
}

func TestDeactivateAndStopWorkWhileQueuesAreFull(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		var calls testenv.List[string]
		var executed atomic.Int64
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Set(queueSize, 2)
			b.Spout("numbers", func() topology.Spout {
				return &lifeSpout{Spout: (&source{count: math.MaxInt, perCall: 1000}).spout(), calls: &calls}
			})
			b.BasicBolt("relay", basic(relay)).ShuffleGrouping("numbers")
			b.BasicBolt("stuck", taking(time.Hour, &executed)).ShuffleGrouping("relay")
		})
		time.Sleep(time.Second)
		r.setActive(false)
		if synctest.Wait(); calls.All()[calls.Len()-1] != "deactivate" {
			t.Errorf("calls: %v", calls.All())
		}
		for slot := range workers {
			if err := r.worker(slot).stop(); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestWithTrackingOffASlowBoltSlowsOnlyItsOwnSpout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endless := &source{count: math.MaxInt}
		other := &source{count: 5000, emit: func(out *topology.SpoutCollector, n int) {
			time.Sleep(time.Millisecond)
			out.Emit(n)
		}}
		var slow, fast atomic.Int64
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(2)
			b.Set("topology.acker.executors", 0)
			b.Spout("endless", endless.spout).Set(onWorker, 0)
			b.Spout("other", other.spout).Set(onWorker, 0)
			b.BasicBolt("slow", taking(10*time.Millisecond, &slow)).ShuffleGrouping("endless").Set(onWorker, 1)
			b.BasicBolt("fast", taking(0, &fast)).ShuffleGrouping("other").Set(onWorker, 1)
		})
		for range 6 {
			time.Sleep(time.Second)
			if queued := endless.emitted() - int(slow.Load()); queued > 102 {
				t.Fatalf("%d tuples are queued for a bolt that does 100 a second", queued)
			}
		}
		if slow.Load() < 590 || fast.Load() != 5000 {
			t.Errorf("after 6 s the slow bolt had %d and the fast one %d", slow.Load(), fast.Load())
		}
		r.setActive(false)
		r.await("nothing was dropped", func() bool { return int(slow.Load()) == endless.emitted() })
	})
}

func TestTuplesDoNotTimeOutInQueues(t *testing.T) {
	for name, c := range map[string]struct {
		perCall, relays int
		maxPending      any
	}{
		"no pending limit": {}, "a pending limit": {maxPending: 1000}, "one call": {perCall: 2000}, "fast bolts first": {relays: 3},
	} {
		t.Run(name, func(t *testing.T) {
			inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
				numbers := &source{count: 2000, perCall: c.perCall, replay: true}
				var executed atomic.Int64
				start := time.Now()
				r := simulate(t, func(b *topology.Builder) {
					b.Workers(workers)
					b.MessageTimeout(2 * time.Second)
					b.Spout("numbers", numbers.spout).Set("topology.max.spout.pending", c.maxPending)
					last := "numbers"
					for i := range c.relays {
						b.BasicBolt(strconv.Itoa(i), basic(relay)).ShuffleGrouping(last)
						last = strconv.Itoa(i)
					}
					b.BasicBolt("slow", taking(10*time.Millisecond, &executed)).ShuffleGrouping(last)
				})
				if r.await("all are acked", numbers.allAcked); len(numbers.failures()) > 0 {
					t.Errorf("%d failed, the first with: %v", len(numbers.failures()), numbers.failures()[0])
				}
				if took := time.Since(start); took > 21*time.Second {
					t.Errorf("20 s of work took %v of simulated time", took)
				}
			})
		})
	}
}

func TestShufflePassesOverAStuckTask(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 1000}
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("work", basic(func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) {
				if topology.TaskFrom(ctx).Index() == 0 {
					<-ctx.Done()
				}
			})).Parallelism(3).ShuffleGrouping("numbers")
		})
		r.await("all but the stuck one are acked", func() bool { return numbers.acked() == 999 })
	})
}

func TestOneOfManySendersGetsPastAllItsNeighboursWhenTheyAreStuck(t *testing.T) {
	const senders, receivers, stuck = 32, 16, 12
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		var hasFinished [senders]atomic.Bool
		var executed [receivers]atomic.Int64
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", (&source{count: 1}).spout)
			b.BasicBolt("burst", basic(func(ctx context.Context, _ *topology.Tuple, out *topology.BasicCollector) {
				for n := range 3000 {
					out.Emit(n)
				}
				hasFinished[topology.TaskFrom(ctx).Index()].Store(true)
			})).Parallelism(senders).AllGrouping("numbers")
			b.BasicBolt("work", basic(func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) {
				// By then its senders know it to be fast.
				if index := topology.TaskFrom(ctx).Index(); index < stuck && executed[index].Add(1) > 200 {
					<-ctx.Done()
				}
			})).Parallelism(receivers).ShuffleGrouping("burst")
		})
		r.await("every sender has finished", func() bool {
			for i := range hasFinished {
				if !hasFinished[i].Load() {
					return false
				}
			}
			return true
		})
	})
}

func TestConcurrentCallsOverlapUpToTheirLimit(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 1000}
		var running, excess atomic.Int64
		start := time.Now()
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("fetch", basic(func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) {
				if running.Add(1) > 100 {
					excess.Add(1)
				}
				time.Sleep(2 * time.Second)
				running.Add(-1)
				relay(ctx, in, out)
			})).Concurrency(100).ShuffleGrouping("numbers")
			b.BasicBolt("sink", basic(drop)).ShuffleGrouping("fetch")
		})
		r.await("all end", numbers.allEnded)
		if took := time.Since(start); !numbers.eachAckedOnce() || excess.Load() > 0 || took > 21*time.Second {
			t.Errorf("ten rounds of 2 s took %v, with %d calls too many and failures %v", took, excess.Load(), numbers.failures())
		}
	})
}

func TestAJammedBoltCostsOnlyItsOwnTicks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 1}
		var free, jammed testenv.List[time.Duration]
		start := time.Now()
		ticking := func(ticks *testenv.List[time.Duration]) func() topology.Bolt {
			return plain(func(ctx context.Context, in *topology.Tuple, out *topology.Collector) {
				if !in.IsTick() {
					sleep(ctx, 10*time.Second)
					return
				}
				if in.Source() != "__system" || in.Stream() != "__tick" || in.SourceTask() != -1 || in.Int(0) != 1 {
					t.Errorf("a tick from %s on %s holds %v", in.Source(), in.Stream(), in.Values())
				}
				ticks.Add(time.Since(start))
				out.Emit(in, 1)
				out.Ack(in)
			})
		}
		r := simulate(t, func(b *topology.Builder) {
			b.MessageTimeout(2 * time.Second)
			b.Spout("numbers", numbers.spout)
			b.Bolt("free", ticking(&free)).TickEvery(time.Second)
			b.Bolt("jammed", ticking(&jammed)).TickEvery(time.Second).ShuffleGrouping("numbers")
		})
		if time.Sleep(3 * time.Second); len(numbers.failures()) != 1 {
			t.Error("the spout's timeout did not fire")
		}
		time.Sleep(7500 * time.Millisecond)
		if free.Len() != 10 || free.All()[0] != time.Second || jammed.Len() != 1 {
			t.Errorf("the free bolt ticked at %v, and the jammed one at %v", free.All(), jammed.All())
		}
		if reported := append(r.errorsOf("free"), r.errorsOf("jammed")...); len(reported) > 0 {
			t.Errorf("acking or anchoring to a tick gave %q", reported)
		}
	})
}

func TestSlowTicksDoNotStarveTuples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 5000}
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("save", basic(func(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) {
				if time.Sleep(time.Millisecond); in.IsTick() {
					sleep(ctx, 2*time.Second)
				}
			})).ShuffleGrouping("numbers").TickEvery(time.Second).Set(queueSize, 8)
		})
		if time.Sleep(20 * time.Second); !numbers.eachAckedOnce() {
			t.Errorf("5 s of work was not done in 20 s: %+v", r.statsOf("save"))
		}
	})
}

func TestABasicBoltsAckDoesNotWaitForTheRestOfItsBatch(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 5000, perCall: 5000}
		simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("stall", basic(func(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) {
				if in.Int(0) == 4321 {
					<-ctx.Done()
				}
			})).ShuffleGrouping("numbers")
		})
		if time.Sleep(100 * time.Millisecond); numbers.acked() != 4321 {
			t.Errorf("%d of the 4,321 tuples before the stall were acked", numbers.acked())
		}
	})
}

// Each tuple is kept in two lists, with a Hold for each.
func TestATupleCanBeHeldTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pad := make([]byte, 1000)
		numbers := &source{count: 20000, perCall: 100, outputs: topology.Fields("n", "pad"),
			emit: func(out *topology.SpoutCollector, n int) { out.EmitTracked(n, n, pad) }}
		var first, second []*topology.Tuple
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.Bolt("keep", plain(func(ctx context.Context, in *topology.Tuple, out *topology.Collector) {
				memory := topology.TaskFrom(ctx).Memory()
				switch {
				case in.IsTick():
					for i := range first {
						out.Emit(second[i], 1)
						out.Ack(first[i])
						memory.Release(first[i])
						memory.Release(second[i])
					}
					first, second = nil, nil
				case in.Int(0)%50 == 0:
					first, second = append(first, memory.Hold(in)), append(second, memory.Hold(in))
				default:
					out.Ack(in)
				}
			})).ShuffleGrouping("numbers").TickEvery(5 * time.Second)
		})
		r.await("all end", numbers.allEnded)
		if errs := r.errorsOf("keep"); len(errs) > 0 {
			t.Errorf("%d errors, with %d trees acked: %v", r.statsOf("keep")[0].Errors, numbers.acked(), errs[0])
		}
	})
}
