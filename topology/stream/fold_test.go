package stream_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

// listIDs has a total that grows, and that a panic leaves half changed.
func listIDs(in *stream.Stream[event], over window.Spec) *stream.Stream[stream.Result[string, int]] {
	add := func(ids *[]string, e event) {
		*ids = append(*ids, e.ID)
		if e.amount < 0 {
			panic("a negative amount")
		}
	}
	merge := func(ids *[]string, other []string) { *ids = append(*ids, other...) }
	lists := stream.Aggregate(stream.KeyBy(in, keyOf), "lists", over, add, merge)
	return stream.Map(lists, func(r stream.Result[string, []string]) stream.Result[string, int] {
		return stream.Result[string, int]{Key: r.Key, Value: len(r.Value), Start: r.Start, End: r.End}
	})
}

func TestFoldingSendsFewTuplesAndChangesNoResult(t *testing.T) {
	const gap = 3501 * time.Millisecond
	job := define(func(b *topology.Builder) {
		in := timed(b, "in")
		asText(listIDs(in, window.Tumbling(time.Minute)), "sizes")
		asText(stream.Count(stream.KeyBy(in, keyOf), "count", window.Session(gap)), "sessions")
	})
	eachSeed(t, galetest.Topology(job).Feed("in").Capture("sizes", "sessions"), func(t *testing.T, run *galetest.Run, random *rand.Rand) {
		var events []event
		for i := range 3000 {
			burst, jitter := time.Duration(i/300)*7400*time.Millisecond, time.Duration(random.IntN(2000))*2*time.Millisecond
			events = append(events, event{Key: fmt.Sprint("k", random.IntN(5)), At: epoch.Add(burst + jitter)})
		}
		galetest.Send(run, "in", events...)
		run.Watermark("in", at(1000))

		size := func(events []event) int { return len(events) }
		wantInAnyOrder(t, "sizes", galetest.Written[string](run, "sizes"), resultsOf(slidingModel(events, time.Minute, time.Minute), size))
		wantInAnyOrder(t, "sessions", galetest.Written[string](run, "sessions"), resultsOf(sessionModel(events, gap), size))
		for _, link := range []string{"to lists", "to count"} {
			if sent := len(run.Tuples("in", link)); sent == 0 || sent > len(events)/4 {
				t.Errorf("%d tuples went %s for %d records", sent, link, len(events))
			}
		}
	})
}

func TestFoldingIsRightBeyondEachOfItsLimits(t *testing.T) {
	for name, input := range map[string]struct {
		count int
		make  func(i int) event
	}{
		"keys":  {20_000, func(i int) event { return event{Key: fmt.Sprint(i % 17_000), At: at(0)} }},
		"panes": {600, func(i int) event { return event{Key: "k", At: at(i * 7 % 300)} }},
		"bytes": {300, func(int) event { return event{ID: strings.Repeat("x", 20_000), Key: "k", At: at(0)} }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := define(func(b *topology.Builder) {
				in := fed[event](b, "in").Timed(timeOf, time.Hour, window.DropLate())
				asText(listIDs(in, window.Tumbling(time.Second)), "sizes")
			})
			galetest.Topology(job).Feed("in").Capture("sizes").Test(t, func(t *testing.T, run *galetest.Run) {
				var events []event
				for i := range input.count {
					events = append(events, input.make(i))
				}
				galetest.Send(run, "in", events...)
				run.Watermark("in", at(1000))
				want := resultsOf(slidingModel(events, time.Second, time.Second), func(events []event) int { return len(events) })
				wantInAnyOrder(t, "sizes", galetest.Written[string](run, "sizes"), want)
				for _, sent := range run.Tuples("in", "to lists") {
					if size := len(fmt.Sprint(sent.Value(2))); size > 200_000 {
						t.Fatalf("a total of %d bytes was sent", size)
					}
				}
				if errs := run.Errors(); len(errs) > 0 {
					t.Error(errs)
				}
			})
		})
	}
}

func TestAPanicThatDamagesAFoldedTotalCostsOnlyItsOwnRecord(t *testing.T) {
	job := define(func(b *topology.Builder) {
		asText(listIDs(timed(b, "in"), window.Tumbling(time.Minute)), "sizes")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Feed("in").Capture("sizes", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", event{"x", "k", at(0), 1}, event{"y", "k", at(1), -1}, event{"z", "k", at(2), 2})
		run.Drain()
		run.Watermark("in", at(60))
		want := stream.Result[string, int]{Key: "k", Value: 2, Start: at(0), End: at(60)}
		wantInOrder(t, "sizes", galetest.Written[string](run, "sizes"), []string{want.String()})
		wantInOrder(t, "failed", failuresOf(run), []string{`lists {"At":"2024-03-01T00:00:01Z","ID":"y","Key":"k","amount":-1}`})
		wantError(t, run, "a negative amount", "failed on a total of several records")
	})
}

func TestOfManyTimersThatRingTogetherOnlyThePoisonOneIsGivenUp(t *testing.T) {
	const keys, poison = 600, 300
	due := state.NewTimer("due", state.EventTime)
	job := define(func(b *topology.Builder) {
		set := func(c *stream.Call[int64, int64], e event) error {
			due.Set(c.StateKey(), at(int(10+e.amount)))
			return nil
		}
		ring := func(c *stream.Call[int64, int64], _ *state.Timer) error {
			c.Emit(c.Key() + 0/(c.Key()-poison))
			return nil
		}
		stream.Process(stream.KeyBy(timed(b, "in"), amountOf), "ring", set, ring, due).Print("out")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		var events []event
		var want []int64
		for key := range int64(keys) {
			events, want = append(events, event{At: at(0), amount: key}), append(want, key)
		}
		galetest.Send(run, "in", events...)
		run.Watermark("in", at(1000))
		run.Drain()
		wantInOrder(t, "out", galetest.Written[int64](run, "out"), slices.Delete(want, poison, poison+1))
		wantInOrder(t, "failed", failuresOf(run), []string{fmt.Sprint("ring ", at(10+poison))})
		wantError(t, run, fmt.Sprint("[due ", at(10+poison)))
	})
}
