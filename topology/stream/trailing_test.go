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
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

func describeTrail(e event, recent []event) event {
	if !slices.IsSortedFunc(recent, func(a, b event) int { return a.At.Compare(b.At) }) {
		e.ID += " out of order"
	}
	e.amount = sumOf(recent)
	return e
}

func TestTrailingWindowsMatchAModel(t *testing.T) {
	const length = 6 * time.Second
	job := define(func(b *topology.Builder) {
		trails := stream.Trailing(stream.KeyBy(timed(b, "in"), keyOf), "trail", length, describeTrail).Parallelism(2)
		asText(trails, "trails")
		// The results must have their records' times, and be in time for a window.
		asText(stream.Sum(stream.KeyBy(trails, keyOf), "sum", window.Tumbling(time.Second), amountOf), "sums")
	})
	eachSeed(t, galetest.Topology(job).Feed("in").Capture("trails", "sums"), func(t *testing.T, run *galetest.Run, random *rand.Rand) {
		events := seededEvents(random, "e", 300)
		sendThroughFaults(run, random, map[string][]event{"in": events}, "trail", "sum")
		run.Watermark("in", at(1000))

		var results []event
		var lines []string
		for _, e := range events {
			result := event{ID: e.ID, Key: e.Key, At: e.At}
			for _, other := range events {
				if other.Key == e.Key && !other.At.After(e.At) && e.At.Sub(other.At) < length {
					result.amount += other.amount
				}
			}
			results, lines = append(results, result), append(lines, fmt.Sprint(result))
		}
		wantInAnyOrder(t, "trails", galetest.Written[string](run, "trails"), lines)
		wantInAnyOrder(t, "sums", galetest.Written[string](run, "sums"), resultsOf(slidingModel(results, time.Second, time.Second), sumOf))
	})
}

func TestTrailingGivesUpLateAndPoisonRecordsAlone(t *testing.T) {
	job := define(func(b *topology.Builder) {
		events := fed[event](b, "in").Timed(timeOf, 0, window.LateTo("late"))
		asText(stream.Trailing(stream.KeyBy(events, keyOf), "trail", time.Minute, func(e event, recent []event) event {
			if e.ID == "poison" {
				panic("poison")
			}
			return describeTrail(e, recent)
		}), "trails")
		stream.Merge(stream.Late(b, "late"), stream.Failures(b)).Print("given-up")
	})
	galetest.Topology(job).Feed("in").Capture("trails", "given-up").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", event{"poison", "k", at(10), 1})
		run.Watermark("in", at(10))
		galetest.Send(run, "in", event{"late", "k", at(10).Add(-time.Millisecond), 2}, event{"on time", "k", at(10), 4})
		run.Watermark("in", at(100))

		wantInOrder(t, "trails", galetest.Written[string](run, "trails"), []string{fmt.Sprint(event{"on time", "k", at(10), 5})})
		givenUp := galetest.Written[stream.Failure](run, "given-up")
		if text := fmt.Sprint(givenUp); len(givenUp) != 2 || !strings.Contains(text, "it is late") || !strings.Contains(text, "panic: poison") {
			t.Errorf("given up: %s", text)
		}
		if errs := run.Errors(); len(errs) != 1 {
			t.Errorf("the errors are %v", errs)
		}
	})
}
