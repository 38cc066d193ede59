package stream_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

// backlog has many windows' worth of events between any two faults. Some keys come in only a few of them.
func backlog(random *rand.Rand, count int) (events []event) {
	for i := range count {
		key := random.IntN(5) + random.IntN(2)*i/20
		events = append(events, event{Key: fmt.Sprint("k", key), At: at(i/3 - random.IntN(5)), amount: random.Int64N(100)})
	}
	return events
}

func TestWindowsThatOpenAndEndBetweenCheckpointsMatchAModel(t *testing.T) {
	shapes := map[string][2]time.Duration{
		"tumbling": {3 * time.Second, 3 * time.Second}, "sliding": {8 * time.Second, 2 * time.Second}, "uneven": {5 * time.Second, 3 * time.Second},
	}
	job := define(func(b *topology.Builder) {
		byKey := stream.KeyBy(timed(b, "in"), keyOf)
		for name, size := range shapes {
			asText(stream.Sum(byKey, name, window.Sliding(size[0], size[1]), amountOf), name+"-out")
		}
	})
	setup := galetest.Topology(job).Feed("in").Capture("tumbling-out", "sliding-out", "uneven-out")
	eachSeed(t, setup, func(t *testing.T, run *galetest.Run, random *rand.Rand) {
		events := backlog(random, 1200)
		for turn := range 4 {
			sendThroughFaults(run, random, map[string][]event{"in": events[turn*300:][:300]}, "tumbling", "sliding", "uneven")
		}
		run.Watermark("in", at(1000))
		for name, size := range shapes {
			wantInAnyOrder(t, name, galetest.Written[string](run, name+"-out"), resultsOf(slidingModel(events, size[0], size[1]), sumOf))
		}
	})
}

func TestAMergeThatPanicsInABriefWindowCostsOnlyItsOwnTuple(t *testing.T) {
	const poison = 13
	job := define(func(b *topology.Builder) {
		add := func(sum *int64, e event) { *sum += e.amount }
		merge := func(sum *int64, other int64) { *sum += other + 0/(other-poison) }
		// Each of the two senders gets one of the bad records, so only the receiver merges them.
		spread := stream.Map(timed(b, "in"), func(e event) event { return e }).Named("spread").Parallelism(2)
		asText(stream.Aggregate(stream.KeyBy(spread, keyOf), "sum", window.Tumbling(time.Second), add, merge).Parallelism(1), "out")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		var events []event
		for second := range 40 {
			events = append(events, event{Key: "good", At: at(second), amount: 1})
		}
		galetest.Send(run, "in", events[:30]...)
		bad := event{Key: "bad", At: at(30), amount: poison}
		galetest.Send(run, "in", bad, bad)
		galetest.Send(run, "in", events[30:]...)
		run.Watermark("in", at(1000))
		run.Drain()
		want := resultsOf(slidingModel(events, time.Second, time.Second), sumOf)
		var got []string
		for _, line := range galetest.Written[string](run, "out") {
			if !strings.Contains(line, "bad") {
				got = append(got, line)
			}
		}
		wantInAnyOrder(t, "the other key's windows", got, want)
		if len(failuresOf(run)) == 0 {
			t.Error("no tuple was given up")
		}
		wantError(t, run, "divide by zero", "briefWindows")
	})
}
