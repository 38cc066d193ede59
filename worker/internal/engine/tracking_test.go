package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

func TestATreeIsAckedOnlyAfterItsLastTuple(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 1}
		var acks testenv.List[func()]
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("double", basic(func(_ context.Context, _ *topology.Tuple, out *topology.BasicCollector) {
				out.Emit(1)
				out.Emit(2)
			})).ShuffleGrouping("numbers")
			b.Bolt("hold", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
				acks.Add(func() { out.Ack(in); out.Ack(in) })
			})).Parallelism(3).AllGrouping("double")
		})
		r.await("six tuples are held", func() bool { return acks.Len() == 6 })
		for _, ack := range acks.All() {
			if time.Sleep(time.Second); numbers.acked() != 0 {
				t.Fatal("the tree was acked early")
			}
			ack()
		}
		r.await("the tree is acked", numbers.eachAckedOnce)
	})
}

// Random joins put one root on a tuple several times over, and a tuple in several trees.
func TestJoinsKeepEveryTreeOpenUntilItsLastDescendant(t *testing.T) {
	for seed := range uint64(5) {
		synctest.Test(t, func(t *testing.T) {
			numbers := &source{count: 200}
			var acks testenv.List[func()]
			join := func() topology.Bolt {
				var held []*topology.Tuple
				random := rand.New(rand.NewPCG(seed, 0))
				return plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
					if !in.IsTick() {
						held = append(held, in)
					}
					if len(held) > 0 && (in.IsTick() || random.IntN(4) == 0) {
						out.EmitAnchored(append(held, held[0], in), 0)
						for _, t := range held {
							out.Ack(t)
						}
						held = nil
					}
				})()
			}
			r := simulate(t, func(b *topology.Builder) {
				b.Workers(2)
				b.Spout("numbers", numbers.spout)
				b.BasicBolt("copy", basic(relay)).Parallelism(2).AllGrouping("numbers")
				b.Bolt("join", join).ShuffleGrouping("copy").TickEvery(time.Second)
				b.BasicBolt("relay", basic(relay)).ShuffleGrouping("join")
				b.Bolt("hold", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
					acks.Add(func() { out.Ack(in) })
				})).ShuffleGrouping("relay")
			})
			if time.Sleep(5 * time.Second); numbers.acked() != 0 {
				t.Fatalf("seed %d: %d trees were acked while their leaves were held", seed, numbers.acked())
			}
			for _, ack := range acks.All() {
				ack()
			}
			r.await("all are acked", numbers.eachAckedOnce)
		})
	}
}

func TestFailTellsTheSpoutWhoFailedAndWhy(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 1}
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("store", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
				return errors.New("disk full" + strings.Repeat("é", 5000))
			})).ShuffleGrouping("numbers")
		})
		r.await("it fails", numbers.allEnded)
		cause, ok := errors.AsType[*topology.ComponentError](numbers.failures()[0])
		if !ok || cause.Component != "store" || cause.Task != 2 || cause.Message != "disk full"+strings.Repeat("é", 507) {
			t.Errorf("the cause is %v", numbers.failures()[0])
		}
		if reported := r.errorsOf("store"); len(reported) != 1 || !strings.HasPrefix(reported[0], "disk full") {
			t.Errorf("reported %q", reported)
		}
	})
}

func TestATreeTimesOutOnTimeUnlessItIsReset(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 2}
		var held testenv.List[func()]
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.MessageTimeout(10 * time.Second)
			b.Spout("numbers", numbers.spout)
			b.Bolt("hold", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
				held.Add(func() { out.ResetTimeout(in) })
			})).ShuffleGrouping("numbers")
		})
		r.await("both are held", func() bool { return held.Len() == 2 })
		start := time.Now()
		time.Sleep(6 * time.Second)
		held.All()[1]()
		for _, step := range []struct {
			at     time.Duration
			failed int
		}{{9990 * time.Millisecond, 0}, {11 * time.Second, 1}, {15990 * time.Millisecond, 1}, {17 * time.Second, 2}} {
			if time.Sleep(time.Until(start.Add(step.at))); len(numbers.failures()) != step.failed {
				t.Fatalf("at %v the failures are %v, want %d", step.at, numbers.failures(), step.failed)
			}
		}
		if !errors.Is(numbers.failures()[0], topology.ErrTimeout) {
			t.Errorf("the cause is %v", numbers.failures()[0])
		}
	})
}

func TestLostTreesLeaveTheTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 100_000}
		r := simulate(t, func(b *topology.Builder) {
			b.MessageTimeout(2 * time.Second)
			b.Spout("numbers", numbers.spout)
			b.Bolt("lose", plain(func(context.Context, *topology.Tuple, *topology.Collector) {})).ShuffleGrouping("numbers")
		})
		if time.Sleep(time.Second); r.statsOf("numbers")[0].Pending != 100_000 {
			t.Fatalf("before the timeout: %+v", r.statsOf("numbers"))
		}
		if time.Sleep(2 * time.Second); r.statsOf("numbers")[0].Pending != 0 || len(numbers.failures()) != 100_000 {
			t.Fatalf("after the timeout: %+v", r.statsOf("numbers"))
		}
	})
}

func TestWithTimeoutsOffALateAckStillCounts(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 1}
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.MessageTimeout(2 * time.Second)
			b.Set("topology.enable.message.timeouts", false)
			b.Spout("numbers", numbers.spout)
			b.Bolt("late", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
				time.AfterFunc(10*time.Second, func() { out.Ack(in) })
			})).ShuffleGrouping("numbers")
		})
		if r.await("it ends", numbers.allEnded); !numbers.eachAckedOnce() {
			t.Errorf("it failed: %v", numbers.failures())
		}
	})
}

func TestALateAckDoesNotTouchTheTreeThatTookItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 1, replay: true}
		var acks testenv.List[func()]
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.Bolt("hold", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
				acks.Add(func() { out.Ack(in) })
			})).ShuffleGrouping("numbers")
		})
		r.await("it is replayed", func() bool { return acks.Len() == 2 })
		acks.All()[0]()
		if time.Sleep(time.Second); numbers.acked() != 0 {
			t.Fatal("the first attempt's ack ended the second")
		}
		acks.All()[1]()
		if r.await("it is acked", numbers.eachAckedOnce); len(numbers.failures()) != 1 {
			t.Errorf("failures: %v", numbers.failures())
		}
	})
}

func TestMaxPendingStopsTheSpout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 100}
		var acks testenv.List[func()]
		simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout).MaxPending(7)
			b.Bolt("hold", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
				acks.Add(func() { out.Ack(in) })
			})).ShuffleGrouping("numbers")
		})
		if time.Sleep(time.Second); numbers.emitted() != 7 {
			t.Fatalf("emitted %d, want 7", numbers.emitted())
		}
		acks.All()[0]()
		if time.Sleep(time.Second); numbers.emitted() != 8 {
			t.Fatalf("after one ack, emitted %d, want 8", numbers.emitted())
		}
	})
}

func TestWithNothingToWaitForATupleIsAckedAtOnce(t *testing.T) {
	never := plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) { out.Fail(in, nil) })
	for name, build := range map[string]func(*topology.Builder){
		"no subscriber": func(*topology.Builder) {},
		"tracking off": func(b *topology.Builder) {
			b.Set("topology.acker.executors", 0)
			b.Bolt("never", never).ShuffleGrouping("numbers")
		},
	} {
		t.Run(name, func(t *testing.T) {
			numbers := &source{count: 1000}
			r := run(t, func(b *topology.Builder) { b.Spout("numbers", numbers.spout); build(b) })
			if r.await("all end", numbers.allEnded); !numbers.eachAckedOnce() {
				t.Errorf("failures: %v", numbers.failures())
			}
		})
	}
}

func TestABlockedSpoutDelaysNeitherItsTuplesNorTheirAcks(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		var seen atomic.Int64
		numbers := &source{count: 1, emit: func(out *topology.SpoutCollector, _ int) {
			for n := range 500 {
				out.EmitTracked(n, n)
			}
			time.Sleep(4 * time.Second)
		}}
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.MessageTimeout(time.Second)
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("count", basic(func(context.Context, *topology.Tuple, *topology.BasicCollector) { seen.Add(1) })).
				ShuffleGrouping("numbers")
		})
		if time.Sleep(100 * time.Millisecond); seen.Load() != 500 {
			t.Errorf("%d of 500 tuples arrived while the spout slept", seen.Load())
		}
		if r.await("all are acked", func() bool { return numbers.acked() == 500 }); len(numbers.failures()) > 0 {
			t.Errorf("failures: %v", numbers.failures())
		}
	})
}

func TestABadEmitSendsNothingAndFailsItsAnchor(t *testing.T) {
	type hidden struct{ secret int }
	cases := []struct {
		emit func(*topology.Tuple, *topology.Collector)
		want string
	}{
		{func(in *topology.Tuple, out *topology.Collector) { out.Emit(in, hidden{1}) }, `field "n" holds type engine.hidden`},
		{func(in *topology.Tuple, out *topology.Collector) { out.Emit(in, topology.Object(hidden{1})) }, "field secret: it would be lost"},
		{func(in *topology.Tuple, out *topology.Collector) { out.Emit(in, 1, 2) }, `2 values, but the stream's fields are ["n"]`},
		{func(in *topology.Tuple, out *topology.Collector) { out.Stream("typo").Emit(in, 1) }, `stream "typo"`},
		{func(in *topology.Tuple, out *topology.Collector) { out.To(3).Emit(in, 1) }, "the stream is not direct"},
		{func(in *topology.Tuple, out *topology.Collector) { out.Stream("direct").Emit(in, 1) }, "name a task with To"},
		{func(in *topology.Tuple, out *topology.Collector) { out.Stream("direct").To(9).Emit(in, 1) }, "task 9 does not subscribe"},
		{func(in *topology.Tuple, out *topology.Collector) { out.Stream("custom").Emit(in, 1) }, "chose task 99"},
		{func(in *topology.Tuple, out *topology.Collector) { out.Emit(in, make([]byte, 64<<20)) }, "a tuple holds 67108864"},
	}
	for i, c := range cases {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			numbers := &source{count: 1}
			r := run(t, func(b *topology.Builder) {
				b.Spout("numbers", numbers.spout)
				b.Bolt("bad", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) { c.emit(in, out); out.Ack(in) })).
					ShuffleGrouping("numbers").
					Emits(topology.Stream{ID: "direct", Fields: []string{"n"}, Direct: true}, topology.Stream{ID: "custom", Fields: []string{"n"}})
				b.BasicBolt("sink", basic(drop)).ShuffleGrouping("bad").DirectGrouping("bad").OnStream("direct").
					CustomGrouping("bad", func(tasks []int) topology.Grouper {
						return func(*topology.Tuple) []int { return append(tasks, 99) }
					}).OnStream("custom")
			})
			r.await("it ends and is reported", func() bool { return numbers.allEnded() && len(r.errorsOf("bad")) > 0 })
			if failures := numbers.failures(); len(failures) != 1 || !strings.Contains(failures[0].Error(), c.want) {
				t.Errorf("the spout heard %v, want %s", failures, c.want)
			}
			if !strings.Contains(r.errorsOf("bad")[0], c.want) {
				t.Errorf("reported %q, want %s", r.errorsOf("bad"), c.want)
			}
			for _, output := range r.statsOf("bad")[0].Outputs {
				if output.Transferred != 0 {
					t.Errorf("sent %+v", output)
				}
			}
		})
	}
}

func TestASpoutsBadEmitIsFailed(t *testing.T) {
	numbers := &source{count: 1, emit: func(out *topology.SpoutCollector, n int) { out.EmitTracked(n, make(chan int)) }}
	r := run(t, func(b *topology.Builder) { b.Spout("numbers", numbers.spout) })
	r.await("it ends", numbers.allEnded)
	if failures := numbers.failures(); len(failures) != 1 || !strings.Contains(failures[0].Error(), "chan int") {
		t.Errorf("the spout heard %v", failures)
	}
}

func TestAnchoringToAnAckedTupleIsReported(t *testing.T) {
	numbers := &source{count: 1}
	r := run(t, func(b *topology.Builder) {
		b.Spout("numbers", numbers.spout)
		b.Bolt("hasty", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
			out.Ack(in)
			out.Emit(in, 1)
		})).ShuffleGrouping("numbers")
	})
	r.await("it is reported", func() bool { return len(r.errorsOf("hasty")) > 0 })
	if reported := r.errorsOf("hasty")[0]; !strings.Contains(reported, "emit first, then ack") {
		t.Errorf("reported %q", reported)
	}
}

// A curiousSpout shows the test its task.
type curiousSpout struct {
	topology.Spout
	task *atomic.Pointer[topology.Task]
}

func (s curiousSpout) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	s.task.Store(task)
	return s.Spout.Open(ctx, task, out)
}

func TestASpoutCanTellWhichBoltsAck(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 10}
		var task atomic.Pointer[topology.Task]
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", func() topology.Spout { return curiousSpout{numbers.spout(), &task} }).Set(onWorker, 0)
			b.BasicBolt("works", basic(relay)).ShuffleGrouping("numbers").Set(onWorker, workers-1)
			b.Bolt("down", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) { out.Fail(in, nil) })).
				ShuffleGrouping("works").Set(onWorker, workers-1)
		})
		r.await("all end", numbers.allEnded)
		time.Sleep(time.Second)
		if works, down := task.Load().AcksFrom("works"), task.Load().AcksFrom("down"); works != 10 || down != 0 {
			t.Errorf("it has heard %d acks from the bolt that works, and %d from the one that is down", works, down)
		}
	})
}
