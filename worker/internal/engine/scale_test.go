package engine

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// largeShapes each build a topology of about size tasks behind a spout called numbers.
var largeShapes = map[string]func(b *topology.Builder, size int){
	"wide": func(b *topology.Builder, size int) {
		b.BasicBolt("sink", basic(drop)).Tasks(size).ShuffleGrouping("numbers")
	},
	"two wide": func(b *topology.Builder, size int) {
		b.BasicBolt("relay", basic(relay)).Tasks(size / 2).ShuffleGrouping("numbers")
		b.BasicBolt("sink", basic(drop)).Tasks(size/2).FieldsGrouping("relay", "n")
	},
	"long": func(b *topology.Builder, size int) {
		last := "numbers"
		for i := range size {
			b.BasicBolt(strconv.Itoa(i), basic(relay)).ShuffleGrouping(last)
			last = strconv.Itoa(i)
		}
	},
}

// startLarge runs a topology until its first tuple is acked, and returns the bytes that this allocated.
func startLarge(tb testing.TB, shape string, size int) (allocated uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	numbers := &source{count: 1}
	r := run(tb, func(b *topology.Builder) {
		b.MessageTimeout(time.Hour)
		b.Spout("numbers", numbers.spout)
		largeShapes[shape](b, size)
	})
	r.await("the tuple is acked", numbers.allAcked)
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestStartingCostsMemoryInProportionToTheTasks(t *testing.T) {
	testenv.SkipVolumeIfShort(t)
	for shape := range largeShapes {
		t.Run(shape, func(t *testing.T) {
			small, large := startLarge(t, shape, 200), startLarge(t, shape, 2000)
			if large > 13*small {
				t.Errorf("200 tasks allocate %d kB, and 2,000 allocate %d kB", small>>10, large>>10)
			}
		})
	}
}

func TestAWorkerRunsSixtyThousandTasks(t *testing.T) {
	testenv.SkipVolumeIfShort(t)
	const bytesPerTask = 10 << 10
	if allocated := startLarge(t, "two wide", 60_000); allocated > 60_000*bytesPerTask {
		t.Errorf("starting allocated %d MiB", allocated>>20)
	}
}

func TestTheWatermarkOfManySendersIsThatOfTheSlowest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock dial
		var marks testenv.List[int64]
		clock.set(100, false)
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", marked(new(source), clock.read))
			b.BasicBolt("relay", basic(relay)).Tasks(1001).ShuffleGrouping("numbers")
			b.Bolt("listener", listenForMarks(&marks, nil)).ShuffleGrouping("relay")
		})
		r.await("the first has come", func() bool { return marks.Len() > 0 })
		clock.set(200, false)
		r.await("the second has come", func() bool { return marks.Len() > 1 })
		if !slices.Equal(marks.All(), []int64{100, 200}) {
			t.Errorf("got %v", marks.All())
		}
	})
}

// BenchmarkFirstAck times a worker from nothing to its first acked tuple.
func BenchmarkFirstAck(b *testing.B) {
	for shape, sizes := range map[string][]int{"wide": {6000, 60_000}, "two wide": {6000, 60_000}, "long": {300, 3000}} {
		for _, size := range sizes {
			b.Run(fmt.Sprint(shape, "/", size), func(b *testing.B) {
				for b.Loop() {
					startLarge(b, shape, size)
				}
			})
		}
	}
}
