package window_test

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

func TestStoredTuplesComeBackWholeAfterACrash(t *testing.T) {
	var got []*topology.Tuple
	keep := func(_ context.Context, _ window.Window, tuples []*topology.Tuple, _ *window.Collector) error {
		got = tuples
		return nil
	}
	type point struct{ X, Y int }
	twoStreams(window.Collect(window.TumblingCount(3), keep, "none"), 1).Test(t, func(t *testing.T, run *galetest.Run) {
		run.EmitOn("in", "left", uint64(1<<63), topology.Object(point{1, 2}), at(1).In(time.FixedZone("", 3600)))
		run.EmitOn("in", "right", []byte("b"), map[string]any{"k": []any{1.5, nil}}, true)
		run.Checkpoint()
		run.CrashWorker()
		run.EmitOn("in", "left", 1, "2", nil)
		want := []*topology.Tuple{run.Tuples("in", "left")[0], run.Tuples("in", "right")[0], run.Tuples("in", "left")[1]}
		describe := func(t *topology.Tuple) []any { return []any{t.Source(), t.Stream(), t.Fields(), t.Values()} }
		for i := range want {
			if len(got) != 3 || !reflect.DeepEqual(describe(got[i]), describe(want[i])) {
				t.Fatalf("got %d tuples; want %v as number %d", len(got), describe(want[i]), i)
			}
		}
		if p, err := topology.Get[point](got[0], "key"); p != (point{1, 2}) {
			t.Errorf("got %v and %v", p, err)
		}
	})
}

// Running programs have stored their windows under these names, and their tuples in this form.
func TestNamesAndTuplesAreStoredAsInTheSample(t *testing.T) {
	var got strings.Builder
	left, right := window.Side{Source: "in", Stream: "left", Key: []string{"key"}}, window.Side{Source: "in", Stream: "right", Key: []string{"key"}}
	for _, newBolt := range []func() topology.Bolt{
		counting(tenSeconds.By("key")), counting(window.TumblingCount(5)), window.InnerJoin(window.Daily("Etc/GMT+1"), left, right, nil),
	} {
		plan, err := (*program.Bound)(twoStreamsInto(newBolt, 1)).Plan()
		testenv.Must(t, err)
		for _, state := range plan.Graph.Component("window").States {
			fmt.Fprintln(&got, state.Kind, state.Name)
		}
	}
	twoStreams(counting(tenSeconds), 1).Test(t, func(_ *testing.T, run *galetest.Run) {
		run.EmitOn("in", "left", 7, "a", 1000)
		fmt.Fprintf(&got, "tuple %x\n", flow.NewShelf().Put((*flow.Tuple)(run.Tuples("in", "left")[0])))
	})
	want, err := os.ReadFile("testdata/stored.txt")
	testenv.Must(t, err)
	if got.String() != string(want) {
		t.Errorf("got:\n%s", got.String())
	}
}

// A ranking has each of its scores under two pointers, which state would not give back as one.
type ranking struct {
	byKey   map[string]*int
	ordered []*int
}

func TestATotalWithTwoPointersToOneThingStaysRightAfterACrash(t *testing.T) {
	add := func(r ranking, in *topology.Tuple) (ranking, error) {
		if r.byKey == nil {
			score := new(int)
			r = ranking{map[string]*int{"a": score}, []*int{score}}
		}
		*r.byKey[in.String(1)]++
		return r, nil
	}
	fire := func(ctx context.Context, w window.Window, r ranking, out *window.Collector) error {
		return emitCount(ctx, w, *r.ordered[0], out)
	}
	behindKey(window.Aggregate(window.TumblingCount(2).By("key"), add, fire, "n")).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", 1, "a", nil)
		run.Rescale("window", 3)
		run.Emit("in", 2, "a", nil)
		expectResults(t, run, "2")
	})
}

func TestAKeyWithMoreFieldsThanItsGroupingMovesWithThem(t *testing.T) {
	emitKey := func(_ context.Context, w window.Window, n int, out *window.Collector) error {
		out.Emit(fmt.Sprint(w.Key, n))
		return nil
	}
	behindKey(window.Aggregate(tenSeconds.By("id", "key"), addOne, emitKey, "line")).Test(t, func(t *testing.T, run *galetest.Run) {
		for _, tasks := range []int{7, 3} {
			for _, key := range []string{"a", "b", "c"} {
				run.Emit("in", 1, key, at(1))
				run.Emit("in", 2, key, at(1))
			}
			run.Rescale("window", tasks)
		}
		run.Watermark("in", at(10))
		expectResults(t, run, "[1 a] 2", "[1 b] 2", "[1 c] 2", "[2 a] 2", "[2 b] 2", "[2 c] 2")
	})
}

func TestAReplaceKeepsOpenWindowsOrIsRefusedIfItWouldMisreadThem(t *testing.T) {
	same := tenSeconds.By("key")
	behindKey(counting(same)).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", 1, "a", at(1))
		for what, other := range map[string]*topology.Topology{
			"length":     keyedWindow(counting(window.Tumbling(time.Minute).By("key").EventTime("time", window.DropLate()))),
			"kind":       keyedWindow(counting(window.TumblingCount(10_000).By("key"))),
			"clock":      keyedWindow(counting(window.Tumbling(10 * time.Second).By("key"))),
			"key":        keyedWindow(counting(same.By("key", "id"))),
			"time field": keyedWindow(counting(same.EventTime("id", window.DropLate()))),
			"lateness":   keyedWindow(counting(same.AllowLateness(time.Second))),
			"total":      keyedWindow(listing(same)),
		} {
			if err := run.Replace(other); !strings.Contains(fmt.Sprint(err), "tumbling-10s") {
				t.Errorf("another %s: got %v", what, err)
			}
		}
		testenv.Must(t, run.Replace(keyedWindow(counting(same.EarlyEvery(time.Hour)))))
		run.Emit("in", 2, "a", at(2))
		run.Watermark("in", at(10))
		expectResults(t, run, "2")
	})
}

// A crowd emits each of its keys once. Its watermark ends their windows when it may.
type crowd struct {
	timedSpout
	out        *topology.SpoutCollector
	next, keys int
	mayEnd     *atomic.Bool
}

func (s *crowd) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *crowd) NextTuple(context.Context) error {
	if s.next < s.keys {
		s.out.Emit(s.next, s.next, at(1))
		s.next++
	}
	return nil
}

func (s *crowd) Watermark(context.Context) (time.Time, bool) {
	if s.mayEnd.Load() {
		return at(10), false
	}
	return at(0), false
}

func liveBytes() int64 {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

func TestWindowsOfManyKeysStayWithinTheWorkersMemory(t *testing.T) {
	testenv.SkipVolumeIfShort(t)
	const keys, workerMB, totalBytes = 40_000, 16, 1024
	var mayEnd atomic.Bool
	var added, fired atomic.Int64
	//nolint:unparam // it must have that type
	add := func([]byte, *topology.Tuple) ([]byte, error) {
		added.Add(1)
		return make([]byte, totalBytes), nil
	}
	//nolint:unparam // it must have that type
	fire := func(_ context.Context, _ window.Window, total []byte, _ *window.Collector) error {
		fired.Add(int64(len(total)))
		return nil
	}
	before := liveBytes()
	cluster := gale.NewLocalCluster()
	defer cluster.Close()
	testenv.Must(t, cluster.Submit(t.Context(), "crowd", define(func(b *topology.Builder) {
		b.Spout("in", func() topology.Spout { return &crowd{keys: keys, mayEnd: &mayEnd} })
		b.Bolt("window", window.Aggregate(tenSeconds.By("key"), add, fire)).FieldsGrouping("in", "key")
	}), topology.Config{"topology.worker.max.heap.size.mb": workerMB}))

	testenv.Eventually(t, "every key to have a window", func() bool { return added.Load() == keys })
	if held := liveBytes() - before; held > workerMB<<20 {
		t.Errorf("%d MiB of totals keep %d MiB alive", keys*totalBytes>>20, held>>20)
	}
	mayEnd.Store(true)
	testenv.Eventually(t, "every window to fire", func() bool { return fired.Load() == keys*totalBytes })
}
