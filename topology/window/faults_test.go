package window_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/window"
)

// results has the first value of each result. Unlike what a test sees emitted, it forgets what a rollback undoes.
var results = state.NewList[string]("results")

func keepResult(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	results.Append(state.KeyOf(in), fmt.Sprint(in.Value(0)))
	return nil
}

func keepResultsOf(b *topology.Builder, source string) {
	b.BasicBolt("results", topology.Func(keepResult)).GlobalGrouping(source).Keeps(results)
}

func expectResults(t *testing.T, run *galetest.Run, want ...string) {
	t.Helper()
	got := slices.Sorted(results.All(run.Key("results")))
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got %d results:\n%q\nwant %d:\n%q", len(got), got, len(want), want)
	}
}

// A twoSidedSpout has both sides of a join, so that a replay keeps their order.
type twoSidedSpout struct{ timedSpout }

func (twoSidedSpout) Outputs() []topology.Stream {
	return []topology.Stream{{ID: "left", Fields: []string{"id", "key", "time"}}, {ID: "right", Fields: []string{"id", "key", "time"}}}
}

func twoStreams(newBolt func() topology.Bolt, tasks int) galetest.Setup {
	return galetest.Topology(twoStreamsInto(newBolt, tasks)).Feed("in")
}

func twoStreamsInto(newBolt func() topology.Bolt, tasks int) *topology.Topology {
	return define(func(b *topology.Builder) {
		b.Spout("in", func() topology.Spout { return twoSidedSpout{} })
		b.Bolt("window", newBolt).Parallelism(tasks).FieldsGrouping("in", "key").OnStream("left").FieldsGrouping("in", "key").OnStream("right")
		keepResultsOf(b, "window")
	})
}

// playWithFaults emits input that is out of order but never late, since a replay may bring a watermark at another moment.
func playWithFaults(run *galetest.Run, random *rand.Rand, mayRescale bool) (inputs []input) {
	now := 0
	for id := range 80 {
		now += random.IntN(4) / 2 * random.IntN(4)
		in := input{
			id: id, second: now - random.IntN(5), watermark: -100,
			source: []string{"left", "right"}[random.IntN(2)], key: []any{"a", "b", int64(1), nil}[random.IntN(4)],
		}
		run.EmitOn("in", in.source, in.id, in.key, at(in.second))
		inputs = append(inputs, in)
		switch fault := random.IntN(40); {
		case fault == 0:
			run.CrashTask()
		case fault == 1:
			run.CrashWorker()
		case fault == 2 && mayRescale:
			run.Rescale("window", 1+random.IntN(4))
		case fault == 3:
			run.Checkpoint()
		case fault > 25:
			run.Watermark("in", at(now-4))
		}
	}
	run.Watermark("in", at(now+2*24*60*60))
	run.Drain()
	return inputs
}

// A scheme is a spec, with what its windows must be for the inputs of one key.
type scheme struct {
	name    string
	spec    window.Spec
	windows func([]input) []modelWindow
}

type modelWindow struct {
	span    string
	members []input
}

func (k kind) scheme() scheme {
	return scheme{fmt.Sprint(k), k.spec(), func(inputs []input) (all []modelWindow) {
		windows, _ := bruteForce(k, inputs)
		for end, members := range windows {
			all = append(all, modelWindow{k.span(end), members})
		}
		return all
	}}
}

func sessionsOf(inputs []input) (all []modelWindow) {
	const gap = 3
	// isOpen reports whether a session from before a second would take a tuple of that second.
	isOpen := func(second int) bool {
		return slices.ContainsFunc(inputs, func(in input) bool { return second-gap < in.second && in.second < second })
	}
	for start := -10; start < 500; start++ {
		startsHere := slices.ContainsFunc(inputs, func(in input) bool { return in.second == start })
		if !startsHere || isOpen(start) {
			continue
		}
		end := start + 1
		for isOpen(end) {
			end++
		}
		members := slices.DeleteFunc(slices.Clone(inputs), func(in input) bool { return in.second < start || in.second >= end })
		all = append(all, modelWindow{fmt.Sprint(at(start).Unix(), at(end).Unix()), members})
	}
	return all
}

// daysOf is for Lisbon, where a day began when the test's clock does.
func daysOf(inputs []input) (all []modelWindow) {
	const day = 24 * 60 * 60
	for _, start := range []int{-day, 0} {
		members := slices.DeleteFunc(slices.Clone(inputs), func(in input) bool { return in.second < start || in.second >= start+day })
		if len(members) > 0 {
			all = append(all, modelWindow{fmt.Sprint(at(start).Unix(), at(start+day).Unix()), members})
		}
	}
	return all
}

var schemes = []scheme{
	kind{event, 4, 4}.scheme(), kind{event, 7, 3}.scheme(), kind{count, 4, 4}.scheme(), kind{count, 7, 3}.scheme(),
	{"sessions", window.Session(3*time.Second).EventTime("time", window.DropLate()), sessionsOf},
	{"days", window.Daily("Europe/Lisbon").EventTime("time", window.DropLate()), daysOf},
}

func byKey(inputs []input) map[any][]input {
	groups := map[any][]input{}
	for _, in := range inputs {
		groups[in.key] = append(groups[in.key], in)
	}
	return groups
}

func emitLine[T any](_ context.Context, w window.Window, ids []T, out *window.Collector) error {
	out.Emit(fmt.Sprint(span(w), w.Key, ids))
	return nil
}

// listers make bolts that list each window's ids, in each of the ways that a window can be kept.
var listers = map[string]func(window.Spec) func() topology.Bolt{
	"a total": func(spec window.Spec) func() topology.Bolt { return window.Aggregate(spec, addID, emitLine, "line") },
	"a total that merges": func(spec window.Spec) func() topology.Bolt {
		merge := func(a, b []int64) []int64 { return slices.Sorted(slices.Values(append(a, b...))) }
		return window.Combine(spec, addID, merge, emitLine, "line")
	},
	"a total that cannot be stored": func(spec window.Spec) func() topology.Bolt {
		add := func(ids []any, in *topology.Tuple) ([]any, error) { return append(ids, in.Value(0)), nil }
		return window.Combine(spec, add, func(a, b []any) []any { return append(a, b...) }, emitLine, "line")
	},
}

func TestWindowsMatchTheModelThroughCrashesAndRescales(t *testing.T) {
	for seed, s := range schemes {
		for way, newBolt := range listers {
			if s.name == "sessions" && way == "a total" {
				continue
			}
			t.Run(s.name+"/"+way, func(t *testing.T) {
				twoStreams(newBolt(s.spec.By("key")), 2).Test(t, func(t *testing.T, run *galetest.Run) {
					var want []string
					for key, group := range byKey(playWithFaults(run, rand.New(rand.NewPCG(uint64(seed), uint64(len(way)))), true)) {
						for _, w := range s.windows(group) {
							want = append(want, fmt.Sprint(w.span, []any{key}, idsOf(w.members)))
						}
					}
					expectResults(t, run, want...)
				})
			})
		}
	}
}

func TestJoinsMatchTheModelThroughCrashesAndRescales(t *testing.T) {
	left, right := window.Side{Source: "in", Stream: "left", Key: []string{"key"}}, window.Side{Source: "in", Stream: "right", Key: []string{"key"}}
	for seed, s := range schemes {
		for _, isOuter := range []bool{false, true} {
			join := window.InnerJoin
			if isOuter {
				join = window.LeftJoin
			}
			isByCount := s.name == schemes[2].name || s.name == schemes[3].name
			t.Run(fmt.Sprint(s.name, "/", isOuter), func(t *testing.T) {
				twoStreams(join(s.spec, left, right, emitPair, "line"), 1).Test(t, func(t *testing.T, run *galetest.Run) {
					inputs := playWithFaults(run, rand.New(rand.NewPCG(uint64(seed), 9)), !isByCount)
					groups := byKey(inputs)
					if isByCount {
						groups = map[any][]input{nil: inputs}
					}
					var want []string
					for _, group := range groups {
						for _, w := range s.windows(group) {
							want = append(want, pairsOf(w.span, w.members, isOuter)...)
						}
					}
					expectResults(t, run, want...)
				})
			})
		}
	}
}

func addOne(n int, _ *topology.Tuple) (int, error) { return n + 1, nil }

func emitCount(_ context.Context, _ window.Window, n int, out *window.Collector) error {
	out.Emit(n)
	return nil
}

func counting(spec window.Spec) func() topology.Bolt {
	return window.Aggregate(spec, addOne, emitCount, "n")
}

// keyedWindow has "in" feed a window by its key, and keeps the results.
func keyedWindow(newBolt func() topology.Bolt) *topology.Topology {
	return define(func(b *topology.Builder) {
		b.Spout("in", newTimedSpout)
		b.Bolt("window", newBolt).Parallelism(2).FieldsGrouping("in", "key").FailuresTo("failed")
		keepResultsOf(b, "window")
	})
}

func behindKey(newBolt func() topology.Bolt) galetest.Setup {
	return galetest.Topology(keyedWindow(newBolt)).Feed("in")
}

func TestWindowsOfATaskByTheClockCountEachTupleOnceThroughCrashes(t *testing.T) {
	galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("in", newTimedSpout)
		b.Bolt("window", window.Combine(window.Sliding(3*time.Second, time.Second), addOne, func(a, b int) int { return a + b }, emitCount, "n")).
			Parallelism(3).ShuffleGrouping("in")
		keepResultsOf(b, "window")
	})).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		for id := range 60 {
			run.Emit("in", id, "a", nil)
			run.Advance(150 * time.Millisecond)
			if id%17 == 16 {
				run.CrashWorker()
			}
		}
		run.Drain()
		sum := 0
		for result := range results.All(run.Key("results")) {
			var n int
			_, _ = fmt.Sscan(result, &n)
			sum += n
		}
		if sum != 3*60 {
			t.Errorf("the results add up to %d", sum)
		}
	})
}

func TestAnOpenWindowCountsEachTupleOnceThoughItsWorkerIsKilled(t *testing.T) {
	behindKey(counting(tenSeconds.By("key"))).Test(t, func(t *testing.T, run *galetest.Run) {
		for id := range 100 {
			if run.Emit("in", id, "a", at(1)); id == 60 {
				run.Checkpoint()
			}
		}
		run.CrashWorker()
		run.Watermark("in", at(10))
		expectResults(t, run, "100")
	})
}

func TestAfterARestoreALateTupleFiresNoWindowAgain(t *testing.T) {
	galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("in", newTimedSpout)
		b.Bolt("window", counting(tenSeconds.By("key"))).FieldsGrouping("in", "key")
		keepResultsOf(b, "window")
	})).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", 1, "a", at(1))
		run.Watermark("in", at(10))
		run.Watermark("in", at(0)) // as a spout's may be, after it has started again
		run.Rescale("window", 3)
		run.Emit("in", 2, "a", at(2))
		run.Watermark("in", at(20))
		expectResults(t, run, "1")
		if late := run.Tuples("window", "late"); len(late) != 1 {
			t.Errorf("got the late tuples %v", late)
		}
	})
}

// failingOnce passes tuples on, but fails the first one.
func failingOnce(fields ...string) func() topology.BasicBolt {
	var hasFailed atomic.Bool
	return topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if !hasFailed.Swap(true) {
			return errors.New("not now")
		}
		out.Emit(in.Values()...)
		return nil
	}, fields...)
}

func TestFailuresBeforeAndBehindAWindowMakeNothingLateAndLoseNothing(t *testing.T) {
	before, behind := failingOnce("id", "key", "time"), failingOnce("n")
	galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("in", newTimedSpout)
		b.BasicBolt("before", before).ShuffleGrouping("in")
		b.Bolt("window", counting(tenSeconds)).GlobalGrouping("before")
		b.BasicBolt("behind", behind).ShuffleGrouping("window")
		keepResultsOf(b, "behind")
	})).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", 1, "a", at(1))
		run.Emit("in", 2, "a", at(2))
		run.Watermark("in", at(60)) // while the first awaits its retry
		run.Advance(time.Second)
		expectResults(t, run, "2")
		if late, reported := run.Tuples("window", "late"), run.Errors(); len(late) > 0 || len(reported) != 2 {
			t.Errorf("got the late tuples %v, and the errors %v", late, reported)
		}
	})
}

var position = state.NewTable[int]("position")

// A backlog emits a tuple for each second of its length.
type backlog struct {
	timedSpout
	out             *topology.SpoutCollector
	next, length    int
	isPositioned    bool
	isTracked       bool
	endsWhenEmptied bool
}

func (s *backlog) Open(ctx context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	if s.isPositioned {
		s.next = position.Get(ctx, "next")
	}
	return nil
}

func (s *backlog) NextTuple(ctx context.Context) error {
	switch {
	case s.next == s.length && s.endsWhenEmptied:
		return topology.ErrEnd
	case s.next == s.length:
		return nil
	case s.isTracked:
		s.out.EmitTracked(s.next, s.next, "a", at(s.next))
	default:
		s.out.Emit(s.next, "a", at(s.next))
	}
	s.next++
	if s.isPositioned {
		position.Set(ctx, "next", s.next)
	}
	return nil
}

func (s *backlog) Watermark(context.Context) (time.Time, bool) { return at(s.next), false }

func TestACrashWhileCatchingUpLosesNoTuple(t *testing.T) {
	var hasCrashed atomic.Bool
	//nolint:unparam // it must have that type
	crashOnce := func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if in.Int(0)%500 == 0 {
			time.Sleep(400 * time.Millisecond) // so that checkpoints and watermarks fall among the tuples
		}
		if in.Int(0) == 3333 && !hasCrashed.Swap(true) {
			panic("once")
		}
		out.Emit(in.Values()...)
		return nil
	}
	galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("in", func() topology.Spout { return &backlog{length: 5000, isPositioned: true} }).Keeps(position)
		b.BasicBolt("relay", topology.Func(crashOnce, "id", "key", "time")).Parallelism(2).ShuffleGrouping("in")
		b.Bolt("window", counting(window.Tumbling(1000*time.Second).EventTime("time", window.DropLate()))).GlobalGrouping("relay")
		keepResultsOf(b, "window")
	})).Set("topology.executor.receive.buffer.size", 256).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Minute)
		// The test's clock starts 800 seconds after a multiple of 1,000.
		expectResults(t, run, "200", "1000", "1000", "1000", "1000")
		if len(run.Errors()) == 0 {
			t.Error("nothing crashed")
		}
	})
}

func TestAWindowMayOutlastTheTimeoutAndHoldMoreThanItsSpoutMayHavePending(t *testing.T) {
	galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("in", func() topology.Spout { return &backlog{length: 7200, isTracked: true} }).MaxPending(500)
		b.Bolt("window", counting(window.Tumbling(time.Hour).EventTime("time", window.DropLate()))).ShuffleGrouping("in")
		keepResultsOf(b, "window")
	})).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(40 * time.Second)
		expectResults(t, run, "3600", "3600")
		if acked := run.Acked("in"); len(acked) != 7200 {
			t.Errorf("%d tuples were acked", len(acked))
		}
	})
}

// A replayer is an ordinary spout, which goes back to the earliest tuple that fails.
type replayer struct{ backlog }

func (s *replayer) Fail(_ context.Context, id any, _ error) { s.next = min(s.next, id.(int)) }

func TestWindowsBehindAnOrdinarySpoutAreExactThroughRollbacks(t *testing.T) {
	slowly := func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		time.Sleep(100 * time.Millisecond)
		out.Emit(in.Values()...)
		return nil
	}
	galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("in", func() topology.Spout { return &replayer{backlog{length: 50, isTracked: true}} }).MaxPending(16)
		b.BasicBolt("slow", topology.Func(slowly, "id", "key", "time")).ShuffleGrouping("in")
		b.Bolt("window", counting(tenSeconds)).ShuffleGrouping("slow")
		keepResultsOf(b, "window")
	})).Test(t, func(t *testing.T, run *galetest.Run) {
		for range 3 {
			run.Advance(1300 * time.Millisecond)
			run.CrashTask()
		}
		run.Advance(15 * time.Second)
		expectResults(t, run, "10", "10", "10", "10", "10")
		if len(run.Failed("in")) == 0 {
			t.Error("no tuple had to be replayed")
		}
	})
}

func TestWindowsByTheClockFireWhenTheInputEnds(t *testing.T) {
	galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("in", func() topology.Spout { return &backlog{length: 10, endsWhenEmptied: true} })
		b.Bolt("window", window.Combine(window.Sliding(2*time.Hour, time.Hour), addOne, func(a, b int) int { return a + b }, emitCount, "n")).
			ShuffleGrouping("in")
	})).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Second)
		if got := fmt.Sprint(run.Emitted("window")); got != "[[10] [10]]" {
			t.Errorf("got %s", got)
		}
	})
}

// A forgetfulBolt acks nothing.
type forgetfulBolt struct{ topology.BaseBolt }

func (forgetfulBolt) Outputs() []topology.Stream                                         { return nil }
func (forgetfulBolt) Prepare(context.Context, *topology.Task, *topology.Collector) error { return nil }
func (forgetfulBolt) Execute(context.Context, *topology.Tuple)                           {}

func TestResultsOfUntrackedTuplesNeedNoAck(t *testing.T) {
	galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("in", func() topology.Spout { return &backlog{length: 20} })
		b.Bolt("window", counting(tenSeconds)).ShuffleGrouping("in")
		b.Bolt("forgetful", func() topology.Bolt { return forgetfulBolt{} }).ShuffleGrouping("window")
	})).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Minute) // a result that timed out would be reported
		if got := fmt.Sprint(run.Emitted("window")); got != "[[10] [10]]" {
			t.Errorf("got %s", got)
		}
	})
}
