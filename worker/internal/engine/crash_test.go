package engine

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// A saboteur crashes the first time that it is called from one place.
type saboteur struct {
	place string
	crash func()
	done  atomic.Bool
}

func (s *saboteur) at(place string) {
	if place == s.place && !s.done.Swap(true) {
		s.crash()
	}
}

type sabotagedSpout struct {
	topology.Spout
	*saboteur
}

func (s sabotagedSpout) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	s.at("Open")
	return s.Spout.Open(ctx, task, out)
}

func (s sabotagedSpout) Activate(context.Context) { s.at("Activate") }

func (s sabotagedSpout) NextTuple(ctx context.Context) error {
	s.at("NextTuple")
	return s.Spout.NextTuple(ctx)
}

func TestEndingTheGoroutineIsACrashLikeAPanic(t *testing.T) {
	places := map[string]string{
		"Open": "numbers", "Activate": "numbers", "NextTuple": "numbers",
		"Prepare": "prepared", "plain": "plain", "grouping": "plain", "basic": "basic", "concurrent": "concurrent",
	}
	for place, component := range places {
		t.Run(place, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &saboteur{place: place, crash: runtime.Goexit}
				numbers := &source{count: 100, replay: true}
				relayAt := func(place string) func() topology.BasicBolt {
					return basic(func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) {
						s.at(place)
						relay(ctx, in, out)
					})
				}
				r := simulate(t, func(b *topology.Builder) {
					b.MessageTimeout(time.Hour)
					b.Spout("numbers", func() topology.Spout { return sabotagedSpout{numbers.spout(), s} })
					b.Bolt("plain", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
						s.at("plain")
						out.Emit(in, in.Int(0))
						out.Ack(in)
					})).ShuffleGrouping("numbers")
					b.BasicBolt("basic", relayAt("basic")).CustomGrouping("plain", func(tasks []int) topology.Grouper {
						return func(*topology.Tuple) []int { s.at("grouping"); return tasks }
					})
					b.BasicBolt("concurrent", relayAt("concurrent")).Concurrency(4).ShuffleGrouping("basic")
					b.BasicBolt("prepared", hooked(func(context.Context) error { s.at("Prepare"); return nil }, nothing)).ShuffleGrouping("concurrent")
				})
				r.await("all are acked", numbers.eachAckedOnce)
				reported := r.errorsOf(component)
				if len(reported) != 1 || !strings.Contains(reported[0], "runtime.Goexit") || !strings.Contains(reported[0], "crash_test.go") {
					t.Errorf("reported %q; want one error with its stack", reported)
				}
				if err := r.worker(0).stop(); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func TestEndingTheGoroutineInCleanupStopsNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := topology.Share(func(context.Context) (int, error) { return 1, nil }, func(int) error { runtime.Goexit(); return nil })
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", new(source).spout)
			b.BasicBolt("quitter", hooked(
				func(ctx context.Context) error { _, err := pool.Get(ctx); return err },
				func(context.Context) error { runtime.Goexit(); return nil }))
		})
		synctest.Wait()
		err := r.worker(0).stop()
		if err == nil || !strings.Contains(err.Error(), "closing quitter") || !strings.Contains(err.Error(), "closing a shared value") {
			t.Errorf("stopping gave %v", err)
		}
	})
}

func TestAPanicInsideAnEmitIsACrashLikeAnyOther(t *testing.T) {
	for name, misuse := range map[string]func(in *topology.Tuple, out *topology.Collector){
		"one anchor":  func(_ *topology.Tuple, out *topology.Collector) { out.Emit(new(topology.Tuple), 1) },
		"two anchors": func(in *topology.Tuple, out *topology.Collector) { out.EmitAnchored([]*topology.Tuple{in, {}}, 1) },
		"an ack":      func(_ *topology.Tuple, out *topology.Collector) { out.Ack(new(topology.Tuple)) },
	} {
		t.Run(name, func(t *testing.T) {
			numbers := &source{count: 10, replay: true}
			var misused atomic.Bool
			r := run(t, func(b *topology.Builder) {
				b.MessageTimeout(time.Hour)
				b.Spout("numbers", numbers.spout)
				b.Bolt("careless", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
					if !misused.Swap(true) {
						misuse(in, out)
					}
					out.EmitAnchored([]*topology.Tuple{in, in}, 1)
					out.Ack(in)
				})).ShuffleGrouping("numbers")
				b.BasicBolt("sink", basic(drop)).ShuffleGrouping("careless")
			})
			r.await("all are acked", numbers.eachAckedOnce)
			if failures := numbers.failures(); len(failures) != 1 || !strings.Contains(failures[0].Error(), "panic") {
				t.Errorf("the spout heard %v", failures)
			}
			if err := r.worker(0).stop(); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAWatermarkThatWaitsBehindAPanicIsSentOn(t *testing.T) {
	for _, concurrency := range []int{1, 4} {
		synctest.Test(t, func(t *testing.T) {
			var clock dial
			var marks testenv.List[int64]
			clock.set(100, false)
			s := &saboteur{crash: func() { panic("once") }}
			r := simulate(t, func(b *topology.Builder) {
				b.Spout("numbers", marked(&source{count: 1}, clock.read))
				b.BasicBolt("fragile", basic(func(context.Context, *topology.Tuple, *topology.BasicCollector) {
					time.Sleep(time.Second)
					s.at("")
				})).Concurrency(concurrency).ShuffleGrouping("numbers")
				b.Bolt("listener", listenForMarks(&marks, nil)).ShuffleGrouping("fragile")
			})
			r.await("the watermark has come", func() bool { return slices.Contains(marks.All(), 100) })
		})
	}
}

// A fragileListener is a markListener that can crash in Execute and in Watermark.
type fragileListener struct {
	markListener
	*saboteur
}

func (l *fragileListener) Execute(ctx context.Context, in *topology.Tuple) {
	l.at("Execute")
	l.markListener.Execute(ctx, in)
}

func (l *fragileListener) Watermark(ctx context.Context, watermark time.Time) {
	l.at("Watermark")
	l.markListener.Watermark(ctx, watermark)
}

func TestANewInstanceIsToldTheStandingWatermark(t *testing.T) {
	for place, want := range map[string][]int64{"Execute": {100, 100}, "Watermark": {100}} {
		synctest.Test(t, func(t *testing.T) {
			var clock dial
			var told, sentOn testenv.List[int64]
			clock.set(100, false)
			s := &saboteur{place: place, crash: func() { panic("once") }}
			numbers := &source{count: 1, emit: func(out *topology.SpoutCollector, n int) {
				time.AfterFunc(10*time.Second, func() { out.EmitTracked(n, 200) })
			}}
			simulate(t, func(b *topology.Builder) {
				b.Spout("numbers", marked(numbers, clock.read))
				b.Bolt("fragile", func() topology.Bolt { return &fragileListener{markListener{marks: &told}, s} }).ShuffleGrouping("numbers")
				b.Bolt("listener", listenForMarks(&sentOn, nil)).ShuffleGrouping("fragile")
			})
			time.Sleep(time.Minute)
			if !slices.Equal(told.All(), want) || !slices.Equal(sentOn.All(), []int64{100}) {
				t.Errorf("after a panic in %s the bolt was told %v, and sent on %v", place, told.All(), sentOn.All())
			}
		})
	}
}

func TestANewInstanceMakesItsGroupingAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 2}
		s := &saboteur{crash: func() { panic("once") }}
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("sink", basic(drop)).CustomGrouping("numbers", func(tasks []int) topology.Grouper {
				s.at("")
				return func(*topology.Tuple) []int { return tasks }
			})
		})
		r.await("the second tuple is acked", func() bool { return numbers.acked() == 1 })
	})
}
