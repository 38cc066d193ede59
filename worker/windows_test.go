package worker

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/window"
)

// A windowSum is a key's count in the window that starts at a second.
type windowSum struct{ Key, Start, Count int64 }

// sumStore is a sink's store, which counts how often it has got each row.
type sumStore struct {
	mu      sync.Mutex
	markers map[string]int64
	rows    map[windowSum]int
}

func (s *sumStore) Write(_ context.Context, batch *sink.Batch[windowSum]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if batch.Number <= s.markers[batch.Writer] {
		return nil
	}
	s.markers[batch.Writer] = batch.Number
	for _, row := range batch.Rows() {
		s.rows[row]++
	}
	return nil
}

func (s *sumStore) has(want map[windowSum]int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Equal(s.rows, want)
}

func addSumStore(b *topology.Builder, s *sumStore, source string) {
	s.markers, s.rows = map[string]int64{}, map[windowSum]int{}
	toRow := func(in *topology.Tuple) (windowSum, error) {
		return windowSum{in.Int(0), max(in.Time(1).Unix(), 0), in.Int(2)}, nil
	}
	b.Bolt("store", sink.Bolt(func() sink.Sink[windowSum] { return s }, toRow)).ShuffleGrouping(source).Parallelism(2)
}

// stamping gives each number the time that a tape's watermark has for it, and a count of one.
var stamping = topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	out.Emit(in.Int(0), time.Unix(in.Int(1), 0), 1)
	return nil
}, "key", "time", "count")

func sumsByKey(spec window.Spec) func() topology.Bolt {
	add := func(sum int64, in *topology.Tuple) (int64, error) { return sum + in.Int(2), nil }
	emit := func(_ context.Context, w window.Window, sum int64, out *window.Collector) error {
		out.Emit(w.Key[0], w.Start, sum)
		return nil
	}
	return window.Aggregate(spec.By("key"), add, emit, "key", "time", "count")
}

func everySeconds(seconds int64) window.Spec {
	return window.Tumbling(time.Duration(seconds)*time.Second).EventTime("time", window.DropLate())
}

// sumsOf returns each row that windows of that many seconds make of the tapes, once.
func sumsOf(seconds int64, tapes ...*tape) map[windowSum]int {
	counts := map[windowSum]int64{}
	for _, p := range tapes {
		for n := range p.count {
			counts[windowSum{Key: n % keyCount, Start: n - n%seconds}]++
		}
	}
	rows := map[windowSum]int{}
	for row, count := range counts {
		row.Count = count
		rows[row] = 1
	}
	return rows
}

func TestWindowsOfWindowsAreExactWhateverFailsAndWhicheverSourceEndsFirst(t *testing.T) {
	for seed := range testenv.Seeds(uint64(8)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var background sync.WaitGroup
				t.Cleanup(background.Wait)
				d, store := &dice{random: rand.New(rand.NewPCG(seed, 2))}, new(sumStore)
				tapes := []*tape{{count: 133, pause: 23 * time.Millisecond}, {count: 300, pause: time.Duration(seed%3) * 7 * time.Millisecond}}
				r := startRig(t, func(b *topology.Builder) {
					b.Checkpoints(300 * time.Millisecond)
					both := b.Bolt("both", sumsByKey(everySeconds(60))).Parallelism(1 + d.roll(3))
					for i, p := range tapes {
						name := func(role string) string { return fmt.Sprint(role, i) }
						p.addPositioned(b, name("tape"))
						d.addRelay(b, name("relay"), &background).ShuffleGrouping(name("tape")).Parallelism(1 + d.roll(3))
						b.BasicBolt(name("stamp"), stamping).ShuffleGrouping(name("relay")).Parallelism(2)
						b.Bolt(name("window"), sumsByKey(everySeconds(20))).FieldsGrouping(name("stamp"), "key").Parallelism(1 + d.roll(3))
						both.FieldsGrouping(name("window"), "key")
					}
					addSumStore(b, store, "both")
				})
				for range 3 {
					time.Sleep(time.Duration(d.roll(1500)) * time.Millisecond)
					testenv.Must(t, r.RollBack(t.Context()))
				}
				r.awaitEnd()
				if want := sumsOf(60, tapes...); !store.has(want) {
					t.Errorf("got %v\nwant %v", store.rows, want)
				}
			})
		})
	}
}

func TestWindowsByEventTimeAreExactBehindAShellBolt(t *testing.T) {
	numbers, store := &tape{count: shellTuples}, new(sumStore)
	r := startRig(t, func(b *topology.Builder) {
		b.Checkpoints(20 * time.Millisecond)
		numbers.addPositioned(b, "numbers")
		b.Bolt("relay", shell.Bolt(childCommand(t, "bolt"))).ShuffleGrouping("numbers").Parallelism(2)
		b.BasicBolt("stamp", stamping).ShuffleGrouping("relay")
		b.Bolt("window", sumsByKey(everySeconds(60))).FieldsGrouping("stamp", "key").Parallelism(2)
		addSumStore(b, store, "window")
	})
	r.awaitEnd()
	if want := sumsOf(60, numbers); !store.has(want) {
		t.Errorf("got %v\nwant %v", store.rows, want)
	}
	r.expectRollbacks(1, 1)
}

func TestWindowsByCountAreExactBehindAShellSpout(t *testing.T) {
	store := new(sumStore)
	r := startRig(t, func(b *topology.Builder) {
		b.Checkpoints(20 * time.Millisecond)
		b.Spout("numbers", shell.Spout(childCommand(t, "spout")))
		b.Bolt("relay", shell.Bolt(childCommand(t, "bolt"))).ShuffleGrouping("numbers").Parallelism(2)
		b.BasicBolt("stamp", stamping).ShuffleGrouping("relay")
		b.Bolt("window", sumsByKey(window.TumblingCount(1))).FieldsGrouping("stamp", "key").Parallelism(2)
		addSumStore(b, store, "window")
	})
	want := map[windowSum]int{}
	for n := range int64(shellTuples) {
		want[windowSum{Key: n % keyCount, Count: 1}]++
	}
	testenv.Eventually(t, "each row once", func() bool { return store.has(want) })
	r.expectRollbacks(1, 1)
}
