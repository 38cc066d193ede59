package stream_test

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
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

func wantError(t *testing.T, run *galetest.Run, parts ...string) {
	t.Helper()
	all := fmt.Sprint(run.Errors())
	for _, part := range parts {
		if !strings.Contains(all, part) {
			t.Errorf("no error says %q: %.2000s", part, all)
		}
	}
}

func failuresOf(run *galetest.Run) (lines []string) {
	for _, f := range galetest.Written[stream.Failure](run, "failed") {
		lines = append(lines, fmt.Sprint(f.Operator, " ", f.Record))
	}
	return lines
}

func numbersTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i+1)
	}
	return numbers
}

func TestAFusedFailureCostsOnlyItsOwnRecord(t *testing.T) {
	var hasFailed atomic.Bool
	job := define(func(b *topology.Builder) {
		in := fed[int](b, "in")
		in.Print("all")
		doubled := stream.FlatMap(in, func(n int, emit func(int)) error {
			emit(10 * n)
			if n == 2 && !hasFailed.Swap(true) || n == 3 {
				return errors.New("half done")
			}
			emit(10*n + 1)
			return nil
		}).Named("double")
		stream.Map(doubled, func(n int) int { return n + 0/(n-41) }).Named("divide").Print("out")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Feed("in").Capture("all", "out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", numbersTo(5)...)
		run.Drain()
		wantInOrder(t, "all", galetest.Written[int](run, "all"), numbersTo(5))
		wantInOrder(t, "out", galetest.Written[int](run, "out"), []int{10, 11, 20, 21, 40, 50, 51})
		wantInOrder(t, "failed", failuresOf(run), []string{"double 3", "divide 41"})
		wantInOrder(t, "what double made", galetest.Records[int](run, "double"), []int{10, 11, 20, 21, 40, 41, 50, 51})
		wantError(t, run, "divide (failures_test.go:", "on the record 41: panic: runtime error", "half done")
	})
}

func TestFailuresAmongRecordsThatGoTogetherCostOnlyTheirOwn(t *testing.T) {
	const count = 700
	var seen []int
	hasFailed := map[int]bool{}
	job := define(func(b *topology.Builder) {
		in := stream.From(b, "in", stream.Slice(numbersTo(count))).Peek(func(n int) { seen = append(seen, n) })
		kept := in.Filter(func(n int) bool { return n%3+0/(n%101) != 0 }).Named("filter")
		timeOf := func(n int) time.Time {
			if n%103 == 0 {
				return time.Time{}
			}
			return at(n)
		}
		doubled := stream.FlatMap(kept.Timed(timeOf, 0, window.DropLate()).Named("timed"), func(n int, emit func(int)) error {
			emit(n)
			if n%7 == 0 && !hasFailed[n] || n%107 == 0 {
				hasFailed[n] = true
				return errors.New("half done")
			}
			emit(-n)
			return nil
		}).Named("double")
		mapped := stream.Map(doubled, func(n int) int { return n + 0/(n%109) }).Named("map")
		byNumber := stream.KeyBy(mapped, func(n int) int { return n + 0/(n+200) })
		asText(stream.Count(byNumber, "count", window.Tumbling(time.Second)), "out")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Minute)
		var counts, failures []string
		var passed []int
		for _, n := range numbersTo(count) {
			switch {
			case n%101 == 0:
				failures = append(failures, fmt.Sprint("filter ", n))
			case n%3 == 0:
			case n%103 == 0:
				failures = append(failures, fmt.Sprint("timed ", n))
			case n%107 == 0:
				failures = append(failures, fmt.Sprint("double ", n))
			case n%109 == 0:
				failures = append(failures, fmt.Sprint("map ", n), fmt.Sprint("map ", -n))
			default:
				passed = append(passed, n, -n)
			}
		}
		for _, n := range passed {
			if n == -200 {
				failures = append(failures, "count -200")
				continue
			}
			counts = append(counts, stream.Result[int, int64]{Key: n, Value: 1, Start: at(max(n, -n)), End: at(max(n, -n) + 1)}.String())
		}
		wantInOrder(t, "what the first operator saw", seen, numbersTo(count))
		wantInOrder(t, "what the last one made", galetest.Records[int](run, "map"), passed)
		wantInAnyOrder(t, "out", galetest.Written[string](run, "out"), counts)
		wantInAnyOrder(t, "failed", failuresOf(run), failures)
		wantError(t, run, "half done")
	})
}

func TestASlowOperatorGetsOneRecordAtATime(t *testing.T) {
	var waiting, most int
	job := define(func(b *topology.Builder) {
		slow := stream.From(b, "in", stream.Slice(numbersTo(100))).Peek(func(int) {
			time.Sleep(time.Millisecond)
			waiting++
			most = max(most, waiting)
		})
		slow.Peek(func(int) { waiting-- }).Print("out")
	})
	galetest.Topology(job).Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Minute)
		wantInOrder(t, "out", galetest.Written[int](run, "out"), numbersTo(100))
		if most != 1 {
			t.Errorf("%d results waited for each other", most)
		}
	})
}

func TestPoisonWithNoWayOutStopsItsTaskAndLosesNothing(t *testing.T) {
	var isMended atomic.Bool
	job := define(func(b *topology.Builder) {
		byKey := stream.KeyBy(fed[int](b, "in"), func(int) bool { return true })
		stream.Map(stream.Count(byKey, "count", stream.Running()), func(r stream.Result[bool, int64]) int {
			if r.Value == 2 && !isMended.Load() {
				panic("two")
			}
			return int(r.Value)
		}).Named("picky").Print("out")
	})
	galetest.Topology(job).Feed("in").Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", numbersTo(3)...)
		run.Advance(2 * time.Minute)
		wantInOrder(t, "while stuck", galetest.Records[int](run, "picky"), []int{1})
		run.CrashTask()
		isMended.Store(true)
		run.Drain()
		wantInOrder(t, "out", galetest.Written[int](run, "out"), numbersTo(3))
		wantError(t, run, "picky (failures_test.go:", "panic: two")
	})
}

func TestAPanicInATotalLeavesItWhole(t *testing.T) {
	type flat struct{ Before, After int64 }
	job := define(func(b *topology.Builder) {
		byKey := stream.KeyBy(timed(b, "in"), keyOf)
		add := func(total *flat, e event) {
			total.Before++
			total.After += 6 / e.amount
		}
		merge := func(total *flat, other flat) { *total = flat{total.Before + other.Before, total.After + other.After} }
		stream.Aggregate(byKey, "folded", window.Tumbling(time.Minute), add, merge).Print("a")
		stream.Aggregate(byKey, "kept", window.Tumbling(time.Minute), add, nil).Print("b")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Feed("in").Capture("a", "b", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", event{"x", "k", at(0), 1}, event{"y", "k", at(1), 0}, event{"z", "k", at(2), 2}, event{ID: "timeless"})
		run.Drain()
		run.Watermark("in", at(60))
		want := []stream.Result[string, flat]{{Key: "k", Value: flat{2, 9}, Start: at(0), End: at(60)}}
		wantInOrder(t, "folded", galetest.Written[stream.Result[string, flat]](run, "a"), want)
		wantInOrder(t, "kept", galetest.Written[stream.Result[string, flat]](run, "b"), want)
		const poison = ` {"At":"2024-03-01T00:00:01Z","ID":"y","Key":"k","amount":0}`
		wantInAnyOrder(t, "failed", failuresOf(run),
			[]string{"folded" + poison, "kept" + poison, `timed-1 {"At":"0001-01-01T00:00:00Z","ID":"timeless","Key":"","amount":0}`})
		wantError(t, run, "divide by zero", "it has no event time")
	})
}

func TestAConcurrentMapOutlastsAnOutageInOrder(t *testing.T) {
	var running, mostRunning atomic.Int64
	var isDown atomic.Bool
	job := define(func(b *topology.Builder) {
		slow := stream.MapConcurrent(timed(b, "in"), "slow", 4, func(ctx context.Context, e event) (event, error) {
			mostRunning.CompareAndSwap(running.Add(1)-1, mostRunning.Load()+1)
			defer running.Add(-1)
			time.Sleep(time.Second)
			switch {
			case e.amount == 7:
				return e, topology.Permanent(errors.New("no such customer"))
			case isDown.Load() && e.amount == 2:
				<-ctx.Done()
				return e, ctx.Err()
			}
			return e, nil
		})
		stream.Map(slow, amountOf).Print("out")
		asText(stream.Count(stream.KeyBy(slow, keyOf), "count", window.Tumbling(time.Hour)), "counts")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Feed("in").Capture("out", "counts", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		isDown.Store(true)
		for i := range 9 {
			galetest.Send(run, "in", event{Key: "k", At: at(i), amount: int64(i)})
		}
		run.Watermark("in", at(3600))
		run.Advance(5 * time.Minute)
		isDown.Store(false)
		run.Drain()
		wantInOrder(t, "what was passed on, with no rollback", galetest.Records[int64](run, "map-1"), []int64{0, 1, 2, 3, 4, 5, 6, 8})
		wantInOrder(t, "counts", galetest.Written[string](run, "counts"), []string{"2024-03-01T00:00:00Z/2024-03-01T01:00:00Z k 8"})
		if failed := failuresOf(run); len(failed) != 1 || !strings.Contains(failed[0], `"amount":7`) {
			t.Errorf("the failures are %q", failed)
		}
		if mostRunning.Load() != 4 {
			t.Errorf("%d calls ran at once, want 4", mostRunning.Load())
		}
		wantError(t, run, "slow (failures_test.go:", "deadline exceeded")
	})
}

func TestNewCodeReadsARecordThatAwaitsARetry(t *testing.T) {
	type first struct{ Name string }
	type second struct {
		Added int32
		Name  string
	}
	seen := state.NewValue[int64]("seen")
	before := define(func(b *topology.Builder) {
		records := stream.Map(fed[string](b, "in"), func(name string) first { return first{name} })
		fail := func(c *stream.Call[string, string], _ first) error {
			c.Emit("too early")
			return errors.New("the service is down")
		}
		stream.Process(stream.KeyBy(records, func(r first) string { return r.Name }), "process", fail, nil, seen).Print("out")
	})
	after := define(func(b *topology.Builder) {
		records := stream.Map(fed[string](b, "in"), func(name string) second { return second{1, name} })
		pass := func(c *stream.Call[string, string], r second) error {
			*seen.Edit(c.StateKey()) += 1
			c.Emit(fmt.Sprint(r, seen.Get(c.StateKey())))
			return nil
		}
		stream.Process(stream.KeyBy(records, func(r second) string { return r.Name }), "process", pass, nil, seen).Print("out")
	})
	galetest.Topology(before).Feed("in").Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", "ann")
		if err := run.Replace(after); err != nil {
			t.Fatal(err)
		}
		galetest.Send(run, "in", "ann")
		run.Drain()
		wantInOrder(t, "out", galetest.Written[string](run, "out"), []string{"{0 ann} 1", "{1 ann} 2"})
		wantError(t, run, "the service is down")
	})
}

func TestLateRecordsAreCountedOrPassedOn(t *testing.T) {
	job := define(func(b *topology.Builder) {
		asText(stream.Count(stream.KeyBy(timed(b, "in"), keyOf), "dropping", window.Tumbling(time.Minute)), "counts")
		other := fed[event](b, "other").Timed(timeOf, 0, window.LateTo("late"))
		stream.Count(stream.KeyBy(other, keyOf), "passing", window.Tumbling(time.Minute))
		stream.Late(b, "late").Print("failed")
	})
	galetest.Topology(job).Feed("in", "other").Capture("counts", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		for _, source := range []string{"in", "other"} {
			galetest.Send(run, source, event{"a", "k", at(1), 0}, event{"b", "k", at(70), 0})
			galetest.Send(run, source, event{"c", "k", at(2), 0})
		}
		wantInOrder(t, "counts", galetest.Written[string](run, "counts"), []string{"2024-03-01T00:00:00Z/2024-03-01T00:01:00Z k 1"})
		wantInOrder(t, "late", failuresOf(run), []string{`passing {"At":"2024-03-01T00:00:02Z","ID":"c","Key":"k","amount":0}`})
		if late := run.Metric("dropping", "window.late"); late != 1 {
			t.Errorf("%v records were counted as late, want 1", late)
		}
	})
}

func TestASlidingWindowWhoseMergePanicsCostsNoLaterOnes(t *testing.T) {
	const bad = 1000
	job := define(func(b *topology.Builder) {
		add := func(sum *int64, e event) { *sum += e.amount }
		merge := func(sum *int64, other int64) {
			if *sum == bad {
				panic("a bad total")
			}
			*sum += other
		}
		sums := stream.Aggregate(stream.KeyBy(timed(b, "in"), keyOf), "total", window.Sliding(2*time.Minute, time.Minute), add, merge)
		stream.Map(sums, func(r stream.Result[string, int64]) int64 { return r.Value }).Print("out")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", event{Key: "ann", At: at(1), amount: bad}, event{Key: "ann", At: at(61), amount: 2})
		run.Watermark("in", at(1000))
		run.Drain()
		wantInOrder(t, "the sums", galetest.Written[int64](run, "out"), []int64{bad, 2})
		failures := galetest.Written[stream.Failure](run, "failed")
		if len(failures) != 1 || !strings.Contains(failures[0].Error, "the key ann") {
			t.Errorf("given up: %.900v, want the one window that has both totals, and its key", failures)
		}
		wantError(t, run, "a bad total")
	})
}
