package stream_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

func same[T any](record T) T { return record }

func TestOperatorsAreFusedUpToAKeyOrAChangeOfParallelism(t *testing.T) {
	plan, err := (*program.Bound)(define(func(b *topology.Builder) {
		in := stream.Map(timed(b, "in").Parallelism(2), same).Parallelism(2)
		wide := stream.Map(in.Filter(func(event) bool { return true }), same).Named("wide").Parallelism(5)
		stream.Map(stream.Count(stream.KeyBy(wide, keyOf), "count", stream.Running()), same).Print("out")
	})).Plan()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range plan.Graph.Components {
		var streams []string
		for _, s := range c.Streams {
			streams = append(streams, s.ID)
		}
		got = append(got, fmt.Sprintf("%s*%d: %s", c.ID, c.Parallelism, strings.Join(streams, ", ")))
	}
	wantInAnyOrder(t, "components", got, []string{
		"in*2: in, timed-1, map-1, filter-1, to wide", "wide*5: wide, to count", "count*5: count, map-3, to out", "out*5: ",
	})
}

func TestStateIsFoundAfterAMapIsAddedBeforeIt(t *testing.T) {
	count := func(prepare func(*stream.Stream[string]) *stream.Stream[string]) *topology.Topology {
		return define(func(b *topology.Builder) {
			asText(stream.Count(stream.KeyBy(prepare(fed[string](b, "in")), same), "count", stream.Running()), "out")
		})
	}
	lowered := func(s *stream.Stream[string]) *stream.Stream[string] {
		return stream.Map(s, strings.ToLower).Parallelism(2)
	}
	galetest.Topology(count(same)).Feed("in").Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", "wind")
		if err := run.Replace(count(lowered)); err != nil {
			t.Fatal(err)
		}
		galetest.Send(run, "in", "WIND")
		wantInOrder(t, "out", galetest.Written[string](run, "out"), []string{"wind 1", "wind 2"})
	})
}

func countBy[K comparable](keyOf func(string) K) *topology.Topology {
	return define(func(b *topology.Builder) {
		asText(stream.Count(stream.KeyBy(fed[string](b, "in"), keyOf), "count", stream.Running()), "out")
	})
}

func TestAKeyOfAnotherTypeIsRefusedUnlessItFindsTheState(t *testing.T) {
	galetest.Topology(countBy(func(word string) int32 { return int32(len(word)) })).Feed("in").Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", "wind")
		err := run.Replace(countBy(same))
		if err == nil || !strings.Contains(err.Error(), `"count" has keys of type integer, and its KeyBy now gives string`) {
			t.Fatalf("got %v", err)
		}
		err = run.Replace(countBy(func(word string) int64 { return int64(len(word)) }))
		if err != nil {
			t.Fatal(err)
		}
		galetest.Send(run, "in", "rain")
		wantInOrder(t, "out", galetest.Written[string](run, "out"), []string{"4 1", "4 2"})
	})
}

func TestStreamsAndBoltsFeedEachOther(t *testing.T) {
	shout := func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		out.Emit(strings.ToUpper(in.String(0)), in.Int(1))
		return nil
	}
	job := define(func(b *topology.Builder) {
		fed[event](b, "in").ToTuples("pairs", func(e event) []any { return []any{e.Key, e.amount} }, "key", "amount")
		b.BasicBolt("shout", topology.Func(shout, "key", "amount")).ShuffleGrouping("pairs")
		stream.FromTuples(b, "back", "shout", topology.DefaultStream, func(in *topology.Tuple) (string, error) {
			return fmt.Sprint(in.String(0), 12/in.Int(1)), nil
		}).Print("out")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", event{Key: "a", amount: 3}, event{Key: "b"}, event{Key: "c", amount: 4})
		wantInOrder(t, "out", galetest.Written[string](run, "out"), []string{"A4", "C3"})
		wantInOrder(t, "failed", failuresOf(run), []string{"back [B 0]"})
		wantError(t, run, "back (compile_test.go:")
	})
}

func TestMistakesAreRefusedWithTheirLine(t *testing.T) {
	minute := window.Tumbling(time.Minute)
	keyed := func(b *topology.Builder) *stream.Keyed[string, event] {
		return stream.KeyBy(fed[event](b, "in"), keyOf)
	}
	readNothing := func(*topology.Tuple) (event, error) { return event{}, nil }
	for want, build := range map[string]func(b *topology.Builder){
		"has the name of the operator at": func(b *topology.Builder) { fed[int](b, "in").Print("in") },
		"was given a nil function":        func(b *topology.Builder) { fed[int](b, "in").Filter(nil) },
		"has a parallelism of 0":          func(b *topology.Builder) { fed[int](b, "in").Parallelism(0) },
		"float64 cannot be a key":         func(b *topology.Builder) { stream.KeyBy(fed[float64](b, "in"), same) },
		"field Err is of type error":      func(b *topology.Builder) { fed[struct{ Err error }](b, "in").Print("out") },
		"write a unit":                    func(b *topology.Builder) { stream.Distinct(keyed(b), "unique", 5) },
		"only one is timed":               func(b *topology.Builder) { stream.Merge(timed(b, "a"), fed[event](b, "b")) },
		"a second time":                   func(b *topology.Builder) { timed(b, "in").Timed(timeOf, 0, window.DropLate()) },
		"must say what becomes of late":   func(b *topology.Builder) { fed[event](b, "in").Timed(timeOf, 0, window.Late{}) },
		"gets no records":                 func(b *topology.Builder) { stream.Late(b, "late") },
		"has KeyBy and Timed instead":     func(b *topology.Builder) { stream.Count(keyed(b), "count", minute.By("key")) },
		"keeps the top 0":                 func(b *topology.Builder) { stream.TopN(keyed(b), "top", minute, 0, largestFirst) },
		"which no component declares":     func(b *topology.Builder) { stream.FromTuples(b, "in", "nobody", "default", readNothing) },
		"merges two totals": func(b *topology.Builder) {
			stream.Aggregate(keyed(b), "visits", window.Session(time.Minute), func(*int64, event) {}, nil)
		},
		"must run inside the source": func(b *topology.Builder) {
			stream.Distinct(keyed(b), "unique", time.Hour).Timed(timeOf, 0, window.DropLate())
		},
		"which nothing reads": func(b *topology.Builder) {
			stream.Count(stream.KeyBy(fed[event](b, "in").Timed(timeOf, 0, window.LateTo("late")), keyOf), "count", minute)
		},
		"its streams are not timed": func(b *topology.Builder) {
			in := keyed(b)
			stream.IntervalJoin(in, in, "join", 0, time.Second, func(l, _ event) event { return l })
		},
		"keeps a timer, but has no function": func(b *topology.Builder) {
			stream.Process(keyed(b), "process", func(*stream.Call[string, int], event) error { return nil }, nil, state.NewTimer("t", state.Clock))
		},
	} {
		_, err := (*program.Bound)(define(build)).Plan()
		if err == nil || !strings.Contains(err.Error(), want) || !regexp.MustCompile(`_test\.go:\d+`).MatchString(err.Error()) {
			t.Errorf("got %v, want a file and line with %q", err, want)
		}
	}
}
