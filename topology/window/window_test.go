package window_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

// at counts from where galetest's clock starts.
func at(second int) time.Time { return time.Date(2000, 1, 1, 0, 0, second, 0, time.UTC) }

type silentSpout struct{ topology.BaseSpout }

func (silentSpout) Outputs() []topology.Stream { return topology.Fields("id", "key", "time") }
func (silentSpout) Open(context.Context, *topology.Task, *topology.SpoutCollector) error {
	return nil
}
func (silentSpout) NextTuple(context.Context) error { return nil }

type timedSpout struct{ silentSpout }

func (timedSpout) Watermark(context.Context) (time.Time, bool) { return time.Time{}, false }

func newTimedSpout() topology.Spout { return timedSpout{} }

func define(build func(b *topology.Builder)) *topology.Topology {
	return topology.Define("test", func(b *topology.Builder, _ struct{}) error { build(b); return nil }).With(struct{}{})
}

func addID(ids []int64, in *topology.Tuple) ([]int64, error) { return append(ids, in.Int(0)), nil }

func emitIDs(_ context.Context, _ window.Window, ids []int64, out *window.Collector) error {
	out.Emit(ids)
	return nil
}

func listing(spec window.Spec) func() topology.Bolt {
	return window.Aggregate(spec, addID, emitIDs, "ids")
}

// withSink has "in" feed "window", whose results the test holds.
func withSink(newBolt func() topology.Bolt) galetest.Setup {
	return galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("in", newTimedSpout)
		b.Bolt("window", newBolt).ShuffleGrouping("in")
		b.Bolt("sink", listing(window.TumblingCount(1))).ShuffleGrouping("window")
	})).Feed("in").Hold("sink")
}

var tenSeconds = window.Tumbling(10*time.Second).EventTime("time", window.LateTo("late"))

func TestAResultCanTakeANamedStreamAndIsAckedBeforeItsTuples(t *testing.T) {
	first := func(_ context.Context, _ window.Window, tuples []*topology.Tuple, out *window.Collector) error {
		out.Stream("firsts").Emit(tuples[0].Int(0))
		return nil
	}
	galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("in", newTimedSpout)
		b.Bolt("window", window.Collect(window.TumblingCount(2), first)).ShuffleGrouping("in").
			Emits(topology.Stream{ID: "firsts", Fields: []string{"id"}})
		b.BasicBolt("sink", topology.Func(nil)).ShuffleGrouping("window").OnStream("firsts")
	})).Feed("in").Hold("sink").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", 7, "a", at(0))
		run.Emit("in", 8, "a", at(0))
		if held, acked := run.Held(), run.Acked("in"); len(held) != 1 || held[0].Int(0) != 7 || len(acked) > 0 {
			t.Fatalf("got the results %v and the acks %v", held, acked)
		}
		run.Ack(run.Held()...)
		if acked := run.Acked("in"); len(acked) != 2 {
			t.Errorf("got the acks %v", acked)
		}
	})
}

func TestALateTupleIsAckedOnceAndEntersNoWindow(t *testing.T) {
	withSink(listing(tenSeconds)).Set("topology.max.spout.pending", 20).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Watermark("in", at(30))
		run.Emit("in", 1, topology.Object(struct{ Name string }{"a"}), at(5))
		run.Watermark("in", at(100))
		run.Advance(time.Minute)
		late := run.Tuples("window", "late")
		if len(late) != 1 || late[0].String(0) != "in" || !late[0].Time(1).Equal(at(5)) || len(late[0].Value(2).([]any)) != 3 {
			t.Errorf("got the late tuples %v", late)
		}
		if len(run.Acked("in")) != 1 || len(run.Emitted("window")) > 0 || run.Metric("window", "window.late") != 1 {
			t.Errorf("got acks %v and results %v", run.Acked("in"), run.Emitted("window"))
		}
	})
}

func TestAnUnsteadyTimerPutsEachTupleInOneWindow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dawdle := func(ctx context.Context, w window.Window, ids []int64, out *window.Collector) error {
		time.Sleep(time.Duration(random.IntN(250)) * time.Millisecond)
		return emitIDs(ctx, w, ids, out)
	}
	galetest.Bolt(window.Aggregate(window.Tumbling(100*time.Millisecond), addID, dawdle, "ids"), "id").Test(t, func(t *testing.T, run *galetest.Run) {
		for id := 1; id <= 2000; id++ {
			if run.Emit(galetest.Input, id); id%20 == 0 {
				run.Advance(17 * time.Millisecond)
			}
		}
		run.Drain()
		next := int64(1)
		for _, result := range run.Emitted(galetest.Subject) {
			for _, id := range result[0].([]any) {
				if id != next {
					t.Fatalf("got id %v; want %d", id, next)
				}
				next++
			}
		}
		if windows := len(run.Emitted(galetest.Subject)); next != 2001 || windows < 5 {
			t.Errorf("got %d ids in %d windows", next-1, windows)
		}
	})
}

func TestKeysAreEqualAsInAFieldsGrouping(t *testing.T) {
	withSink(listing(window.TumblingCount(2).By("key"))).Test(t, func(t *testing.T, run *galetest.Run) {
		for id, key := range []any{[]any{at(1)}, "1", int8(1), []any{at(1).In(time.FixedZone("", 3600))}, 1.0, uint(1)} {
			run.Emit("in", id, key, nil)
		}
		if got := run.Emitted("window"); len(got) != 2 || !slices.Equal(got[1][0].([]any), []any{int64(2), int64(5)}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestAWindowThatCannotWorkIsRefusedWithTheFix(t *testing.T) {
	side := func(source string, key ...string) window.Side { return window.Side{Source: source, Key: key} }
	cluster := gale.NewLocalCluster()
	defer cluster.Close()
	for want, newBolt := range map[string]func() topology.Bolt{
		"whole milliseconds":                 listing(window.Tumbling(10)),
		"slide must be above 0":              listing(window.SlidingCount(2, 3)),
		"more than 1000 windows":             listing(window.SlidingCount(1001, 1)),
		"use window.Combine":                 listing(window.Session(time.Second)),
		"sessions with a gap of 30ns":        window.Collect(window.Session(30), nil),
		`"Berlin", which is no time zone`:    listing(window.Daily("Berlin")),
		"same on every machine":              listing(window.Daily("Local")),
		"only a window by event time":        listing(window.Tumbling(time.Second).AllowLateness(time.Second)),
		"early results at an interval of 0s": listing(window.Tumbling(time.Second).EarlyEvery(0)),
		"needs a window":                     listing(window.Spec{}),
		"window.DropLate()":                  listing(window.Tumbling(time.Second).EventTime("time", window.Late{})),
		"cannot use event time":              listing(window.TumblingCount(1).EventTime("time", window.DropLate())),
		`"plain" sends no watermarks`:        listing(tenSeconds),
		`reads the field "user"`:             listing(window.Tumbling(time.Second).By("user")),
		"FieldsGrouping on its key":          listing(window.Tumbling(time.Second).By("id")),
		"neither side":                       window.InnerJoin(window.TumblingCount(2), side("timed", "key"), side("other", "key"), nil),
		"same number of fields":              window.InnerJoin(window.TumblingCount(2), side("timed", "key"), side("plain"), nil),
		"could reach different ones":         window.LeftJoin(window.TumblingCount(2), side("timed", "key", "id"), side("plain", "id", "key"), nil),
	} {
		err := cluster.Submit(t.Context(), "refused", define(func(b *topology.Builder) {
			b.Spout("timed", newTimedSpout).MaxPending(50)
			b.Spout("plain", func() topology.Spout { return silentSpout{} })
			b.Bolt("window", newBolt).Parallelism(2).FieldsGrouping("timed", "key").FieldsGrouping("plain", "key")
		}), nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestAKeyedWindowBehindAShuffleIsRefusedTheTopologysNumberOfTasks(t *testing.T) {
	cluster := gale.NewLocalCluster()
	defer cluster.Close()
	err := cluster.Submit(t.Context(), "refused", define(func(b *topology.Builder) {
		b.Spout("in", newTimedSpout)
		b.Bolt("window", listing(tenSeconds.By("key"))).ShuffleGrouping("in")
	}), topology.Config{"topology.tasks": 3})
	if !strings.Contains(fmt.Sprint(err), `"window" has 3 tasks, and tuples with equal keys could reach different ones`) {
		t.Errorf("got %v", err)
	}
}

func TestAResultSaysWhetherItIsEarlyOnTimeOrACorrection(t *testing.T) {
	emitTiming := func(_ context.Context, w window.Window, n int, out *window.Collector) error {
		out.Emit(w.Timing.String(), n)
		return nil
	}
	spec := tenSeconds.EarlyEvery(time.Second).AllowLateness(5 * time.Second)
	withSink(window.Aggregate(spec, addOne, emitTiming, "timing", "n")).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", 1, "a", at(1))
		run.Emit("in", 2, "a", at(2))
		run.Advance(3 * time.Second)
		run.Ack(run.Held()...)
		run.Emit("in", 3, "a", at(3))
		run.Watermark("in", at(14))
		run.Emit("in", 4, "a", at(4))
		run.Watermark("in", at(15))
		run.Emit("in", 5, "a", at(5))
		run.Advance(3 * time.Second)
		if got := fmt.Sprint(run.Emitted("window")); got != "[[early 2] [on time 3] [correction 4]]" || len(run.Tuples("window", "late")) != 1 {
			t.Errorf("got %s, and %d late tuples", got, len(run.Tuples("window", "late")))
		}
	})
}

func TestNoResultIsLateForAWindowDownstream(t *testing.T) {
	sliding := window.Sliding(9*time.Second, 3*time.Second).EventTime("time", window.DropLate()).AllowLateness(4 * time.Second)
	start := func(w window.Window) time.Time { return w.Start }
	last := func(w window.Window) time.Time { return w.End.Add(-time.Millisecond) }
	for _, upstream := range []struct {
		spec   window.Spec
		timeOf func(window.Window) time.Time
		// waits is how far the second window's watermark is behind, at the end.
		waits int
	}{
		{tenSeconds, start, 0},
		{sliding, start, 12},
		{sliding.TimedByEnd(), last, 4},
		{window.Session(time.Second).EventTime("time", window.DropLate()).AllowLateness(4 * time.Second), last, 4},
	} {
		var due int
		//nolint:unparam // it must have that type
		emitTime := func(_ context.Context, w window.Window, _ []*topology.Tuple, out *window.Collector) error {
			if upstream.timeOf(w).Before(at(30 - upstream.waits)) {
				due++
			}
			out.Emit(upstream.timeOf(w))
			return nil
		}
		galetest.Topology(define(func(b *topology.Builder) {
			b.Spout("in", newTimedSpout)
			b.Bolt("first", window.Collect(upstream.spec, emitTime, "time")).GlobalGrouping("in")
			b.Bolt("second", window.Aggregate(window.Tumbling(time.Second).EventTime("time", window.LateTo("late")), addOne, emitCount, "n")).
				GlobalGrouping("first")
		})).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
			for second := 1; second <= 30; second++ {
				run.Emit("in", second, "a", at(second-second%5))
				run.Watermark("in", at(second))
			}
			counted := 0
			for _, result := range run.Emitted("second") {
				counted += int(result[0].(int64))
			}
			if late := run.Tuples("second", "late"); len(late) > 0 || counted != due || due == 0 {
				t.Errorf("%d results were late, and %d of %d were counted", len(late), counted, due)
			}
		})
	}
}
