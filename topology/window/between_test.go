package window_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

// This file has windows meet the end of the input, retries and rescales.

func emitTimedCount(_ context.Context, w window.Window, n int, out *window.Collector) error {
	out.Emit(n, w.Start)
	return nil
}

func addCount(sum int, in *topology.Tuple) (int, error) { return sum + int(in.Int(0)), nil }

func TestTheLastResultOfAnEndedSourceIsNotLateBehindAnotherSource(t *testing.T) {
	for _, otherEnds := range []bool{false, true} {
		t.Run(fmt.Sprint("the other ends: ", otherEnds), func(t *testing.T) {
			dawdle := func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
				time.Sleep(time.Second)
				out.Emit(in.Values()...)
				return nil
			}
			first := window.Aggregate(tenSeconds, addOne, emitTimedCount, "n", "time")
			galetest.Topology(define(func(b *topology.Builder) {
				b.Spout("short", func() topology.Spout { return &backlog{length: 5, endsWhenEmptied: true} })
				b.Spout("long", func() topology.Spout { return &backlog{length: 30, endsWhenEmptied: otherEnds} })
				b.BasicBolt("slow", topology.Func(dawdle, "id", "key", "time")).ShuffleGrouping("short")
				b.Bolt("of-short", first).Parallelism(2).GlobalGrouping("slow")
				b.Bolt("of-long", first).GlobalGrouping("long")
				b.Bolt("both", window.Aggregate(tenSeconds, addCount, emitCount, "n")).GlobalGrouping("of-short").GlobalGrouping("of-long")
				keepResultsOf(b, "both")
			})).Test(t, func(t *testing.T, run *galetest.Run) {
				run.Advance(time.Minute)
				expectResults(t, run, "15", "10", "10")
			})
		})
	}
}

func TestTheLastResultOfAnEndedSourceIsNotLateBehindOneThatIsAhead(t *testing.T) {
	slowCount := func(ctx context.Context, w window.Window, n int, out *window.Collector) error {
		time.Sleep(time.Second)
		return emitTimedCount(ctx, w, n, out)
	}
	galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("short", func() topology.Spout { return &backlog{length: 5, endsWhenEmptied: true} })
		b.Spout("in", newTimedSpout)
		b.Bolt("first", window.Aggregate(tenSeconds, addOne, slowCount, "n", "time")).GlobalGrouping("short")
		b.Bolt("both", window.Aggregate(tenSeconds, addCount, emitCount, "n")).GlobalGrouping("first").GlobalGrouping("in")
		keepResultsOf(b, "both")
	})).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", 100, "a", at(1))
		run.Watermark("in", at(60))
		run.Advance(time.Minute)
		expectResults(t, run, "105")
	})
}

func TestARetryThatIsRescaledLetsNoOtherTasksWindowFireAgain(t *testing.T) {
	const stuck, keys = 13, 8
	specs := map[string]window.Spec{
		"tumbling": window.Tumbling(10 * time.Second), "sliding": window.Sliding(10*time.Second, 5*time.Second), "session": window.Session(5 * time.Second),
	}
	for name, spec := range specs {
		var isMended atomic.Bool
		add := func(n int, in *topology.Tuple) (int, error) {
			if in.Int(0) == stuck && !isMended.Load() {
				return n, errors.New("not yet")
			}
			return n + 1, nil
		}
		emit := func(_ context.Context, w window.Window, n int, out *window.Collector) error {
			out.Emit(fmt.Sprint(w.Key, span(w)), n)
			return nil
		}
		newBolt := window.Combine(spec.By("key").EventTime("time", window.LateTo("late")), add, func(a, b int) int { return a + b }, emit, "window", "n")
		t.Run(name, func(t *testing.T) {
			galetest.Topology(define(func(b *topology.Builder) {
				b.Spout("in", newTimedSpout)
				b.Bolt("window", newBolt).Parallelism(4).FieldsGrouping("in", "key")
				keepResultsOf(b, "window")
			})).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
				run.Errors()
				for key := range keys {
					run.Emit("in", 0, key, at(1))
				}
				run.Emit("in", stuck, 0, at(1))
				run.Watermark("in", at(60))
				run.Rescale("window", 1)
				run.Checkpoint()
				run.CrashWorker()
				for key := range keys {
					run.Emit("in", 0, key, at(1))
				}
				isMended.Store(true)
				run.Advance(time.Minute)

				fired, counted := map[string]bool{}, 0
				for _, result := range run.Emitted("window") {
					which := result[0].(string)
					if fired[which] {
						t.Errorf("the window %s fired again", which)
					}
					fired[which] = true
					counted += int(result[1].(int64))
				}
				late := run.Tuples("window", "late")
				if windowsEach := len(fired) / keys; counted != windowsEach*(2*keys+1-len(late)) {
					t.Errorf("%d windows counted %d tuples, and %d were late", len(fired), counted, len(late))
				}
				for _, tuple := range late {
					if tuple.Value(2).([]any)[0] == int64(stuck) {
						t.Error("the retry was late")
					}
				}
			})
		})
	}
}
