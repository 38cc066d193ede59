package window_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

func countRollbacks(run *galetest.Run) (n int) {
	for _, err := range run.Errors() {
		if strings.Contains(err.Error(), "rolls back") {
			n++
		}
	}
	return n
}

func TestATupleThatCannotBeFoldedGoesToFailuresToWithoutARollback(t *testing.T) {
	add := func(n int, in *topology.Tuple) (int, error) {
		_, err := topology.Get[int](in, "id")
		return n + 1, err
	}
	addLoosely := func(n any, in *topology.Tuple) (any, error) {
		count, _ := n.(int)
		return add(count, in)
	}
	emitLoosely := func(ctx context.Context, w window.Window, n any, out *window.Collector) error {
		return emitCount(ctx, w, n.(int), out)
	}
	spec := window.Sliding(10*time.Second, 5*time.Second).By("key").EventTime("time", window.DropLate())
	for _, newBolt := range []func() topology.Bolt{
		window.Aggregate(spec, add, emitCount, "n"),
		window.Combine(spec, add, func(a, b int) int { return a + b }, emitCount, "n"),
		window.Aggregate(spec, addLoosely, emitLoosely, "n"),
	} {
		behindKey(newBolt).Test(t, func(t *testing.T, run *galetest.Run) {
			run.Emit("in", "first", "a", at(1))
			run.Emit("in", 1, "a", at(1))
			run.Emit("in", 2, "a", "noon")
			run.Emit("in", 3, "a", at(1).UnixNano())
			run.Emit("in", "last", "a", at(1))
			run.Emit("in", 4, "a", at(2).UnixMilli())
			run.Watermark("in", at(10))
			expectResults(t, run, "2", "2")
			failed := run.Tuples("window", "failed")
			for i, want := range []string{"no int", "holds a string", "not a time in milliseconds", "no int"} {
				if len(failed) != 4 || !strings.Contains(failed[i].String(0), want) {
					t.Fatalf("got %d failures; want %q as number %d", len(failed), want, i)
				}
			}
			if countRollbacks(run) > 0 {
				t.Errorf("got the errors %v", run.Errors())
			}
		})
	}
}

func TestAFoldThatFailsHalfwayLeavesNoTrace(t *testing.T) {
	for name, fail := range map[string]func() error{"error": func() error { return errors.New("no") }, "panic": func() error { panic("no") }} {
		add := func(seen map[int64]bool, in *topology.Tuple) (map[int64]bool, error) {
			if seen == nil {
				seen = map[int64]bool{}
			}
			seen[in.Int(0)] = true
			if in.Int(0) == 13 {
				return seen, fail()
			}
			return seen, nil
		}
		emit := func(_ context.Context, _ window.Window, seen map[int64]bool, out *window.Collector) error {
			out.Emit(fmt.Sprint(seen))
			return nil
		}
		t.Run(name, func(t *testing.T) {
			behindKey(window.Aggregate(tenSeconds.By("key"), add, emit, "seen")).Test(t, func(t *testing.T, run *galetest.Run) {
				for _, id := range []int{1, 13, 2} {
					run.Emit("in", id, "a", at(1))
				}
				run.Watermark("in", at(10))
				run.Advance(10 * time.Second)
				expectResults(t, run, "map[1:true 2:true]")
				if len(run.Tuples("window", "failed")) == 0 || countRollbacks(run) == 0 {
					t.Errorf("nothing failed, or nothing was rolled back: %v", run.Errors())
				}
			})
		})
	}
}

func TestAWindowThatCannotFireGoesToFailuresToAndTheNextOnesFire(t *testing.T) {
	for name, fail := range map[string]func(*window.Collector) error{
		"error":     func(*window.Collector) error { return errors.New("no") },
		"permanent": func(*window.Collector) error { return topology.Permanent(errors.New("no")) },
		"panic":     func(*window.Collector) error { panic("no") },
		//nolint:unparam // it must have that type
		"bad emit": func(out *window.Collector) error {
			out.Emit(1, 2)
			return nil
		},
	} {
		fire := func(_ context.Context, _ window.Window, tuples []*topology.Tuple, out *window.Collector) error {
			if tuples[0].Int(0) == 1 {
				return fail(out)
			}
			out.Emit(tuples[0].Int(0))
			return nil
		}
		for _, spec := range []window.Spec{tenSeconds, window.TumblingCount(1)} {
			t.Run(name, func(t *testing.T) {
				behindKey(window.Collect(spec.By("key"), fire, "first")).Test(t, func(t *testing.T, run *galetest.Run) {
					for id := range 3 {
						run.Emit("in", id, "a", at(10*id))
					}
					run.Watermark("in", at(30))
					run.Advance(time.Minute)
					expectResults(t, run, "0", "2")
					failed := run.Tuples("window", "failed")
					if len(failed) != 1 || failed[0].String(1) != "window" || failed[0].Value(3).([]any)[2] != "a" || countRollbacks(run) > 9 {
						t.Errorf("got %d failures, and the errors %v", len(failed), run.Errors())
					}
				})
			})
		}
	}
}

func TestAFiringThatFailsInAnOutageIsExactAfterIt(t *testing.T) {
	var isDown atomic.Bool
	fire := func(_ context.Context, _ window.Window, n int, out *window.Collector) error {
		if out.Emit(n); isDown.Load() {
			return errors.New("the store is down")
		}
		return nil
	}
	galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("in", newTimedSpout)
		b.Bolt("window", window.Aggregate(tenSeconds, addOne, fire, "n")).ShuffleGrouping("in")
		keepResultsOf(b, "window")
	})).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", 1, "a", at(1))
		run.Emit("in", 2, "a", at(2))
		isDown.Store(true)
		run.Watermark("in", at(10))
		run.Advance(time.Minute)
		isDown.Store(false)
		run.Advance(10 * time.Second)
		expectResults(t, run, "2")
		if reported := fmt.Sprint(run.Errors()); !strings.Contains(reported, "the window from 2000-01-01T00:00:00Z") || !strings.Contains(reported, "give it FailuresTo") {
			t.Errorf("got the errors %s", reported)
		}
	})
}
