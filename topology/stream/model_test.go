package stream_test

import (
	"cmp"
	"context"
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

// Each test here compares operators with a plain model, through crashes and rescales.

type span struct {
	key        string
	start, end time.Time
}

// slidingModel puts each event into every window that holds it.
func slidingModel(events []event, length, slide time.Duration) map[span][]event {
	windows := map[span][]event{}
	for _, e := range events {
		for end := e.At.Truncate(slide).Add(slide); !end.Add(-length).After(e.At); end = end.Add(slide) {
			s := span{e.Key, end.Add(-length), end}
			windows[s] = append(windows[s], e)
		}
	}
	return windows
}

func sessionModel(events []event, gap time.Duration) map[span][]event {
	sessions := map[span][]event{}
	for key, own := range groupBy(events, keyOf) {
		slices.SortFunc(own, func(a, b event) int { return a.At.Compare(b.At) })
		first := 0
		for i, e := range own {
			if i == len(own)-1 || own[i+1].At.Sub(e.At) > gap {
				sessions[span{key, own[first].At, e.At.Add(gap)}] = own[first : i+1]
				first = i + 1
			}
		}
	}
	return sessions
}

func resultsOf[V any](windows map[span][]event, total func([]event) V) (lines []string) {
	for s, events := range windows {
		lines = append(lines, stream.Result[string, V]{Key: s.key, Value: total(events), Start: s.start, End: s.end}.String())
	}
	return lines
}

func largestFirst(a, b event) int {
	return cmp.Or(cmp.Compare(b.amount, a.amount), strings.Compare(a.ID, b.ID))
}

func TestWindowedTotalsMatchAModel(t *testing.T) {
	const tumble, length, slide, gap = 10 * time.Second, 20 * time.Second, 5 * time.Second, 3500 * time.Millisecond
	job := define(func(b *topology.Builder) {
		events := timed(b, "in")
		byKey := stream.KeyBy(events, keyOf)
		counts := stream.Count(byKey, "count", window.Tumbling(tumble)).Parallelism(2)
		asText(counts, "counts")
		asText(stream.Sum(byKey, "session", window.Session(gap), amountOf), "sessions")
		asText(stream.TopN(byKey, "top", window.Sliding(length, slide), 2, largestFirst), "tops")
		largest := func(a, b event) event { return slices.MinFunc([]event{a, b}, largestFirst) }
		asText(stream.Reduce(byKey, "reduce", window.Tumbling(tumble), largest), "largest")
		note := func(ids *map[string]bool, e event) {
			if *ids == nil {
				*ids = map[string]bool{}
			}
			(*ids)[e.ID] = true
		}
		asText(stream.Aggregate(byKey, "aggregate", window.Sliding(length, slide), note, nil), "ids")

		// These two fold in a bolt, and not in the source.
		spread := stream.Map(events, func(e event) event { return e }).Named("spread").Parallelism(3)
		asText(stream.Sum(stream.KeyBy(spread, keyOf), "sum", window.Sliding(length, slide), amountOf), "sums")
		type count = stream.Result[string, int64]
		byResultKey := stream.KeyBy(counts, func(c count) string { return c.Key })
		asText(stream.Sum(byResultKey, "chain", window.Tumbling(time.Minute), func(c count) int64 { return c.Value }), "minutes")
	})
	setup := galetest.Topology(job).Feed("in").Capture("counts", "sessions", "tops", "largest", "ids", "sums", "minutes")
	eachSeed(t, setup, func(t *testing.T, run *galetest.Run, random *rand.Rand) {
		events := seededEvents(random, "e", 300)
		sendThroughFaults(run, random, map[string][]event{"in": events}, "count", "session", "top", "reduce", "aggregate", "spread", "sum", "chain")
		run.Watermark("in", at(1000))

		size := func(events []event) int { return len(events) }
		tumbling, sliding := slidingModel(events, tumble, tumble), slidingModel(events, length, slide)
		for sink, want := range map[string][]string{
			"counts":   resultsOf(tumbling, size),
			"minutes":  resultsOf(slidingModel(events, time.Minute, time.Minute), size),
			"sums":     resultsOf(sliding, sumOf),
			"sessions": resultsOf(sessionModel(events, gap), sumOf),
			"largest":  resultsOf(tumbling, func(events []event) event { return slices.MinFunc(events, largestFirst) }),
			"tops": resultsOf(sliding, func(events []event) []event {
				return slices.SortedFunc(slices.Values(events), largestFirst)[:min(2, len(events))]
			}),
			"ids": resultsOf(sliding, func(events []event) map[string]bool {
				ids := map[string]bool{}
				for _, e := range events {
					ids[e.ID] = true
				}
				return ids
			}),
		} {
			wantInAnyOrder(t, sink, galetest.Written[string](run, sink), want)
		}
	})
}

func TestRunningTotalsReachTheSinkInEachKeysOrder(t *testing.T) {
	type total = stream.Result[string, int64]
	job := define(func(b *topology.Builder) {
		byKey := stream.KeyBy(fed[event](b, "in"), keyOf)
		sums := stream.Sum(byKey, "sum", stream.Running(), amountOf).Parallelism(2)
		spread := stream.Map(sums, func(r total) total { return r }).Named("spread").Parallelism(4)
		slow := stream.MapConcurrent(spread, "slow", 5, func(_ context.Context, r total) (total, error) {
			time.Sleep(time.Duration(r.Value%7) * time.Millisecond)
			return r, nil
		})
		slow.Print("sums").Parallelism(3)
		stream.Aggregate(byKey, "own", stream.Running(), func(sum *int64, e event) { *sum += e.amount }, nil).Print("own-sums")
		asText(stream.Count(byKey, "triples", window.TumblingCount(3)), "threes")
	})
	eachSeed(t, galetest.Topology(job).Feed("in").Capture("sums", "own-sums", "threes"), func(t *testing.T, run *galetest.Run, random *rand.Rand) {
		events := seededEvents(random, "e", 200)
		sendThroughFaults(run, random, map[string][]event{"in": events}, "sum", "spread", "slow", "sums", "own")
		run.Drain()

		var threes []string
		for _, sink := range []string{"sums", "own-sums"} {
			got := groupBy(galetest.Written[total](run, sink), func(r total) string { return r.Key })
			for key, own := range groupBy(events, keyOf) {
				var want []total
				for i := range own {
					want = append(want, total{Key: key, Value: sumOf(own[:i+1])})
				}
				wantInOrder(t, sink, got[key], want)
			}
		}
		for key, own := range groupBy(events, keyOf) {
			threes = append(threes, slices.Repeat([]string{key + " 3"}, len(own)/3)...)
		}
		wantInAnyOrder(t, "threes", galetest.Written[string](run, "threes"), threes)
	})
}

func idOrDash(e *event) string {
	if e == nil {
		return "-"
	}
	return e.ID
}

func TestJoinsMatchAModel(t *testing.T) {
	const length, before, after = 4 * time.Second, 2 * time.Second, 7 * time.Second
	full := func(l, r *event) string { return idOrDash(l) + " " + idOrDash(r) }
	inner := func(l, r event) string { return full(&l, &r) }
	job := define(func(b *topology.Builder) {
		left, right := stream.KeyBy(timed(b, "in"), keyOf), stream.KeyBy(timed(b, "other"), keyOf)
		stream.InnerJoin(left, right, "join", window.Tumbling(length), inner).Print("inner")
		stream.LeftJoin(left, right, "left-join", window.Tumbling(length), func(l event, r *event) string { return full(&l, r) }).Print("left")
		stream.FullJoin(left, right, "full-join", window.Tumbling(length), full).Parallelism(2).Print("full")
		stream.IntervalJoin(left, right, "interval-join", before, after, inner).Print("interval")
	})
	setup := galetest.Topology(job).Feed("in", "other").Capture("inner", "left", "full", "interval")
	eachSeed(t, setup, func(t *testing.T, run *galetest.Run, random *rand.Rand) {
		lefts, rights := seededEvents(random, "l", 160), seededEvents(random, "r", 160)
		sendThroughFaults(run, random, map[string][]event{"in": lefts, "other": rights}, "join", "left-join", "full-join", "interval-join")
		run.Watermark("in", at(1000))
		run.Watermark("other", at(1000))

		var pairs, near []string
		isMatched := map[string]bool{}
		for _, l := range lefts {
			for _, r := range rights {
				if l.Key == r.Key && l.At.Truncate(length).Equal(r.At.Truncate(length)) {
					pairs, isMatched[l.ID], isMatched[r.ID] = append(pairs, inner(l, r)), true, true
				}
				if gap := r.At.Sub(l.At); l.Key == r.Key && gap >= -before && gap <= after {
					near = append(near, inner(l, r))
				}
			}
		}
		var loneLefts, loneRights []string
		for i := range lefts {
			if !isMatched[lefts[i].ID] {
				loneLefts = append(loneLefts, full(&lefts[i], nil))
			}
			if !isMatched[rights[i].ID] {
				loneRights = append(loneRights, full(nil, &rights[i]))
			}
		}
		wantInAnyOrder(t, "inner", galetest.Written[string](run, "inner"), pairs)
		wantInAnyOrder(t, "left", galetest.Written[string](run, "left"), slices.Concat(pairs, loneLefts))
		wantInAnyOrder(t, "full", galetest.Written[string](run, "full"), slices.Concat(pairs, loneLefts, loneRights))
		wantInAnyOrder(t, "interval", galetest.Written[string](run, "interval"), near)
	})
}

func TestDistinctAndProcessMatchAModel(t *testing.T) {
	const quiet = 20 * time.Second
	spent, closing := state.NewValue[int64]("spent"), state.NewTimer("closing", state.EventTime)
	onRecord := func(c *stream.Call[string, string], e event) error { //nolint:unparam // Process asks for an error
		*spent.Edit(c.StateKey()) += e.amount
		if due, isSet := closing.When(c.StateKey()); !isSet || due.Before(c.Time().Add(time.Hour)) {
			closing.Set(c.StateKey(), c.Time().Add(time.Hour))
		}
		return nil
	}
	onTimer := func(c *stream.Call[string, string], timer *state.Timer) error { //nolint:unparam // Process asks for an error
		c.Emit(fmt.Sprint(c.Key(), spent.Take(c.StateKey()), c.Time(), timer == closing))
		return nil
	}
	job := define(func(b *topology.Builder) {
		unique := stream.Distinct(stream.KeyBy(timed(b, "in"), func(e event) string { return e.ID }), "unique", quiet).Parallelism(2)
		stream.Map(unique, func(e event) string { return e.ID }).Print("ids")
		stream.Process(stream.KeyBy(unique, keyOf), "bill", onRecord, onTimer, spent, closing).Print("bills")
	})
	eachSeed(t, galetest.Topology(job).Feed("in").Capture("ids", "bills"), func(t *testing.T, run *galetest.Run, random *rand.Rand) {
		events := seededEvents(random, "e", 200)
		var sent []event
		var ids, bills []string
		for i, e := range events {
			// A copy may come so much later that its key has been forgotten.
			sent, ids = append(sent, e, events[i-random.IntN(min(i+1, 80))]), append(ids, e.ID)
		}
		sendThroughFaults(run, random, map[string][]event{"in": sent}, "unique", "bill")
		run.Watermark("in", at(10_000))

		for key, own := range groupBy(events, keyOf) {
			last := slices.MaxFunc(own, func(a, b event) int { return a.At.Compare(b.At) })
			bills = append(bills, fmt.Sprint(key, sumOf(own), last.At.Add(time.Hour), true))
		}
		wantInAnyOrder(t, "ids", galetest.Written[string](run, "ids"), ids)
		wantInAnyOrder(t, "bills", galetest.Written[string](run, "bills"), bills)
	})
}

func TestStatelessOperatorsMatchAModel(t *testing.T) {
	job := define(func(b *topology.Builder) {
		kept := stream.Merge(fed[event](b, "in"), fed[event](b, "other")).Filter(func(e event) bool { return e.amount%5 != 0 })
		large, small := kept.Peek(func(event) {}).Branch(func(e event) bool { return e.amount >= 50 })
		twice := stream.FlatMap(large, func(e event, emit func(string)) error {
			emit(e.ID + "a")
			emit(e.ID + "b")
			return nil
		})
		stream.Merge(twice, stream.Map(small, func(e event) string { return e.ID })).Named("both").Parallelism(2).Print("out")
	})
	eachSeed(t, galetest.Topology(job).Feed("in", "other").Capture("out"), func(t *testing.T, run *galetest.Run, random *rand.Rand) {
		in, other := seededEvents(random, "l", 100), seededEvents(random, "r", 100)
		sendThroughFaults(run, random, map[string][]event{"in": in, "other": other}, "both", "out")
		var want []string
		for _, e := range slices.Concat(in, other) {
			switch {
			case e.amount%5 == 0:
			case e.amount >= 50:
				want = append(want, e.ID+"a", e.ID+"b")
			default:
				want = append(want, e.ID)
			}
		}
		wantInAnyOrder(t, "out", galetest.Written[string](run, "out"), want)
	})
}
