package engine

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// A lifeSpout records the calls of a spout's life cycle.
type lifeSpout struct {
	topology.Spout
	calls *testenv.List[string]
}

func (s *lifeSpout) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	s.calls.Add("open")
	return s.Spout.Open(ctx, task, out)
}

func (s *lifeSpout) Activate(context.Context)   { s.calls.Add("activate") }
func (s *lifeSpout) Deactivate(context.Context) { s.calls.Add("deactivate") }

func (s *lifeSpout) Close(ctx context.Context) error {
	if _, hasDeadline := ctx.Deadline(); hasDeadline && ctx.Err() == nil && topology.TaskFrom(ctx) != nil {
		s.calls.Add("close")
	}
	return nil
}

// A hookedBolt is a basic bolt with its own Prepare and Cleanup.
type hookedBolt struct {
	topology.BasicBolt
	prepare, cleanup func(context.Context) error
}

func hooked(prepare, cleanup func(context.Context) error) func() topology.BasicBolt {
	return func() topology.BasicBolt { return &hookedBolt{basic(drop)(), prepare, cleanup} }
}

func (b *hookedBolt) Prepare(ctx context.Context, _ *topology.Task) error { return b.prepare(ctx) }
func (b *hookedBolt) Cleanup(ctx context.Context) error                   { return b.cleanup(ctx) }

func nothing(context.Context) error { return nil }

func TestASpoutsLifeFollowsTheStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls testenv.List[string]
		r := newRig(t, func(b *topology.Builder) {
			b.Spout("numbers", func() topology.Spout { return &lifeSpout{new(source).spout(), &calls} })
		})
		r.simulated = true
		r.start(0)
		if time.Sleep(time.Minute); calls.Len() > 0 {
			t.Errorf("before the topology was active: %v", calls.All())
		}
		for _, active := range []bool{true, false, true} {
			r.setActive(active)
			synctest.Wait()
		}
		if err := r.worker(0).stop(); err != nil {
			t.Error(err)
		}
		if want := []string{"open", "activate", "deactivate", "activate", "deactivate", "close"}; !slices.Equal(calls.All(), want) {
			t.Errorf("got %v, want %v", calls.All(), want)
		}
	})
}

func TestAPanicFailsWhatTheBoltHeldAndRebuildsIt(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 100, perCall: 100}
		var first atomic.Pointer[topology.Collector]
		var held []*topology.Tuple
		var sunk atomic.Int64
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", numbers.spout)
			b.Bolt("fragile", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
				switch first.CompareAndSwap(nil, out); {
				case in.Int(0) < 50:
					held = append(held, in)
				case in.Int(0) == 50:
					_ = in.String(0)
				case in.Int(0) > 50:
					first.Load().Emit(nil, 0)
					first.Load().Fail(in, nil)
					out.Ack(in)
				}
			})).ShuffleGrouping("numbers")
			b.BasicBolt("sink", taking(0, &sunk)).ShuffleGrouping("fragile")
		})
		time.Sleep(time.Second)
		const message = `panic: field "n" of a tuple on stream "default" of "numbers" holds an integer, but was read as a string`
		if failures := numbers.failures(); len(failures) != 51 || numbers.acked() != 49 || !strings.HasSuffix(failures[0].Error(), message) {
			t.Errorf("%d acks, and failures %v", numbers.acked(), failures)
		}
		if sunk.Load() != 0 {
			t.Error("the dead collector emitted")
		}
		if reported := r.errorsOf("fragile"); len(reported) != 1 || !strings.Contains(reported[0], "life_test.go") {
			t.Errorf("reported %q, want one error with its stack", reported)
		}
	})
}

func TestAPanicInABasicBoltFailsOnlyItsTuple(t *testing.T) {
	for _, concurrency := range []int{1, 4} {
		numbers := &source{count: 1000}
		r := run(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("fragile", basic(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) {
				if in.Int(0)%100 == 50 {
					panic("poison")
				}
			})).Concurrency(concurrency).ShuffleGrouping("numbers")
		})
		if r.await("all end", numbers.allEnded); numbers.acked() != 990 || !strings.HasSuffix(numbers.failures()[0].Error(), "panic: poison") {
			t.Errorf("concurrency %d: %d acks, and failures %v", concurrency, numbers.acked(), numbers.failures())
		}
	}
}

func TestARebuiltSpoutHearsNothingOfItsFormerTrees(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls testenv.List[string]
		var executed atomic.Int64
		numbers := &source{count: 3, emit: func(out *topology.SpoutCollector, n int) {
			if out.EmitTracked(n, n); n == 1 {
				panic("once")
			}
		}}
		simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", func() topology.Spout { return &lifeSpout{numbers.spout(), &calls} })
			b.BasicBolt("slow", taking(time.Second, &executed)).ShuffleGrouping("numbers")
		})
		if time.Sleep(time.Minute); executed.Load() != 3 || numbers.acked() != 1 || len(numbers.failures()) != 0 {
			t.Errorf("%d executed, %d acks, failures %v", executed.Load(), numbers.acked(), numbers.failures())
		}
		if want := []string{"open", "activate", "close", "open", "activate"}; !slices.Equal(calls.All(), want) {
			t.Errorf("got %v, want %v", calls.All(), want)
		}
	})
}

func TestAFailingPrepareIsRetriedWithBackOffAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 10}
		var tries atomic.Int64
		start := time.Now()
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("store", hooked(func(context.Context) error {
				if tries.Add(1); time.Since(start) < 10*time.Second {
					return errors.New("database is down")
				}
				return nil
			}, nothing)).ShuffleGrouping("numbers")
		})
		if r.await("all end", numbers.allEnded); !numbers.eachAckedOnce() || tries.Load() > 15 {
			t.Errorf("%d tries, and failures %v", tries.Load(), numbers.failures())
		}
		reported := r.errorsOf("store")
		if len(reported) >= int(tries.Load())-1 || !strings.Contains(reported[0], "database is down") ||
			!strings.Contains(strings.Join(reported, ""), "were not reported") {
			t.Errorf("%d tries gave %q, want them throttled", tries.Load(), reported)
		}
	})
}

func TestStopWaitsForCleanupAndNamesWhatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cleaned atomic.Bool
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", new(source).spout)
			b.BasicBolt("tidy", hooked(nothing, func(ctx context.Context) error {
				cleaned.Store(sleep(ctx, 2*time.Second))
				return errors.New("could not flush")
			}))
			b.BasicBolt("hung", hooked(nothing, func(context.Context) error { time.Sleep(time.Minute); return nil }))
		})
		synctest.Wait()
		start := time.Now()
		err := r.worker(0).stop()
		if took := time.Since(start); took != 5*time.Second || !cleaned.Load() || err == nil ||
			!strings.Contains(err.Error(), "hung (task 1) did not return") || !strings.Contains(err.Error(), "could not flush") {
			t.Errorf("stopping took %v and gave: %v", took, err)
		}
		time.Sleep(time.Minute)
	})
}

func TestASharedValueIsOpenedOncePerWorkerAndClosedLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events testenv.List[string]
		pool := topology.Share(
			func(context.Context) (int, error) {
				if events.Add("open"); events.Len() == 1 {
					return 0, errors.New("not yet")
				}
				return 42, nil
			},
			func(int) error { events.Add("close"); return nil })
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", new(source).spout)
			b.BasicBolt("user", hooked(
				func(ctx context.Context) error { _, err := pool.Get(ctx); return err },
				func(ctx context.Context) error {
					n, err := pool.Get(ctx)
					if n == 42 {
						events.Add("cleanup")
					}
					return err
				})).Parallelism(3)
		})
		time.Sleep(time.Second)
		if err := r.worker(0).stop(); err != nil {
			t.Error(err)
		}
		if want := []string{"open", "open", "cleanup", "cleanup", "cleanup", "close"}; !slices.Equal(events.All(), want) {
			t.Errorf("got %v, want %v", events.All(), want)
		}
	})
}

func TestStatisticsAreExact(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 1000}
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("pick", topology.Func(func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
				task := topology.TaskFrom(ctx)
				task.Counter("seen").Add(2)
				task.Gauge("last").Set(float64(in.Int(0)) * task.Config()["scale"].(float64))
				if time.Sleep(time.Millisecond); in.Int(0)%10 == 0 {
					return errors.New("no")
				}
				out.Emit(0)
				return nil
			}, "n")).ShuffleGrouping("numbers").Set("scale", 2)
			b.BasicBolt("sink", basic(drop)).Parallelism(2).AllGrouping("pick")
		})
		r.await("all end", numbers.allEnded)
		r.setActive(false)
		time.Sleep(time.Second)
		want := []stats.Task{
			{Started: true, Idle: true, Progress: 1000, Outputs: []stats.Output{{Stream: "default", Emitted: 1000, Transferred: 1000, Acked: 900, Failed: 100}},
				Load: stats.Load{Failures: map[string]int64{"pick": 100}}},
			{
				Started: true, Idle: true, Progress: 1900, Outputs: []stats.Output{{Stream: "default", Emitted: 900, Transferred: 1800}},
				Inputs:  []stats.Input{{Source: "numbers", Stream: "default", Executed: 1000, Acked: 900, Failed: 100, ExecuteNanos: 1e9}},
				Metrics: map[string]float64{"seen": 2000, "last": 1998},
				Load:    stats.Load{BusyMillis: 1000},
			},
		}
		if diff := cmp.Diff(want, append(r.statsOf("numbers"), r.statsOf("pick")...), cmpopts.EquateEmpty(), cmpopts.EquateApprox(0.05, 0),
			cmpopts.IgnoreFields(stats.Output{}, "CompleteNanos"), cmpopts.IgnoreFields(stats.Input{}, "ProcessNanos"),
			cmpopts.IgnoreFields(stats.Load{}, "BlockedMillis", "Latency"), cmpopts.IgnoreFields(stats.Task{}, "Errors")); diff != "" {
			t.Error(diff)
		}
	})
}

func TestDebugLogsEveryStep(t *testing.T) {
	numbers := &source{count: 1, emit: func(out *topology.SpoutCollector, n int) { out.EmitTracked(n, "hello") }}
	r := newRig(t, func(b *topology.Builder) {
		b.Set("topology.debug", true)
		b.Spout("numbers", numbers.spout)
		b.BasicBolt("sink", basic(drop)).ShuffleGrouping("numbers")
	})
	var logged bytes.Buffer
	r.log = slog.New(slog.NewTextHandler(&logged, nil))
	r.startAll().await("it is acked", numbers.allAcked)
	if err := r.worker(0).stop(); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"msg=emit component=numbers", "msg=execute component=sink", "msg=ack", "values=[hello]", "msg=outcome"} {
		if !strings.Contains(logged.String(), want) {
			t.Errorf("no %q in:\n%s", want, &logged)
		}
	}
}

// A slowlyAckedSpout takes a second over each Ack.
type slowlyAckedSpout struct{ topology.Spout }

func (s slowlyAckedSpout) Ack(ctx context.Context, id any) {
	time.Sleep(time.Second)
	s.Spout.Ack(ctx, id)
}

func TestASpoutIsNotIdleUntilItHasHeardItsOutcomes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 20, perCall: 20}
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", func() topology.Spout { return slowlyAckedSpout{numbers.spout()} })
			b.BasicBolt("sink", basic(drop)).ShuffleGrouping("numbers")
		})
		time.Sleep(time.Second / 2)
		r.setActive(false)
		r.await("the spout is idle", func() bool { return r.statsOf("numbers")[0].Idle })
		if numbers.acked() != 20 {
			t.Errorf("a drain would end after %d of 20 acks", numbers.acked())
		}
	})
}

func TestWarningsAndMemoryEndWithTheInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wasFull testenv.List[bool]
		numbers := &source{count: 3, emit: func(out *topology.SpoutCollector, n int) {
			time.Sleep(time.Second)
			out.EmitTracked(n, n)
		}}
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("hoarder", basic(func(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) {
				task := topology.TaskFrom(ctx)
				wasFull.Add(task.Memory().IsFull())
				switch in.Int(0) {
				case 0:
					task.Memory().Add(1 << 30)
					task.SetWarning("kept", "the first text")
					task.SetWarning("kept", "waiting for the store")
					task.SetWarning("withdrawn", "gone")
					task.SetWarning("withdrawn", "")
				case 1:
					panic("once")
				}
			})).ShuffleGrouping("numbers")
		})
		time.Sleep(1500 * time.Millisecond)
		if got := r.statsOf("hoarder")[0].Warnings; !slices.Equal(got, []string{"waiting for the store"}) {
			t.Errorf("the warnings are %q", got)
		}
		r.await("all end", numbers.allEnded)
		if got := r.statsOf("hoarder")[0].Warnings; len(got) > 0 || !slices.Equal(wasFull.All(), []bool{false, true, false}) {
			t.Errorf("the warnings are %q, and the account was full: %v", got, wasFull.All())
		}
	})
}
