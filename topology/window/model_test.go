package window_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

type axis string

const (
	count      axis = "count"
	processing axis = "processing"
	event      axis = "event"
)

// A kind of window has its length and slide in tuples or seconds.
type kind struct {
	axis          axis
	length, slide int
}

func (k kind) spec() window.Spec {
	if k.axis == count {
		return window.SlidingCount(k.length, k.slide)
	}
	spec := window.Sliding(time.Duration(k.length)*time.Second, time.Duration(k.slide)*time.Second)
	if k.axis == event {
		spec = spec.EventTime("time", window.LateTo("late"))
	}
	return spec
}

func forEachKind(t *testing.T, test func(t *testing.T, k kind, random *rand.Rand)) {
	for _, axis := range []axis{count, processing, event} {
		for seed, size := range [][2]int{{1, 1}, {4, 4}, {7, 3}} {
			k := kind{axis, size[0], size[1]}
			t.Run(fmt.Sprint(k), func(t *testing.T) { test(t, k, rand.New(rand.NewPCG(7, uint64(seed)))) })
		}
	}
}

// An input's second and watermark count from the start of the test.
type input struct {
	id, second, watermark int
	source                string
	key                   any
}

func idsOf(inputs []input) (ids []int) {
	for _, in := range inputs {
		ids = append(ids, in.id)
	}
	return ids
}

// play emits random input, and lets every window by time end.
func play(run *galetest.Run, k kind, random *rand.Rand) (inputs []input) {
	now, watermarks := 0, map[string]int{"left": -100, "right": -100}
	mark := func(source string, second int) {
		watermarks[source] = second
		run.Watermark(source, at(second))
	}
	for id := range 80 {
		step := random.IntN(4) / 2 * random.IntN(4)
		in := input{id: id, source: []string{"left", "right"}[random.IntN(2)], key: []any{"a", "b", int64(1), nil}[random.IntN(4)]}
		now += step
		if in.second = now; k.axis == processing {
			run.Advance(time.Duration(step) * time.Second)
		} else if in.second -= random.IntN(14); k.axis == event && random.IntN(2) == 0 {
			mark(in.source, now-2)
		}
		in.watermark = min(watermarks["left"], watermarks["right"])
		run.Emit(in.source, in.id, in.key, at(in.second))
		inputs = append(inputs, in)
	}
	mark("left", now+100)
	mark("right", now+100)
	run.Advance(10 * time.Second)
	return inputs
}

// bruteForce tries every input in every window. It returns the windows that fire, and the ids that are in none.
func bruteForce(k kind, inputs []input) (windows map[int][]input, late []int) {
	windows = map[int][]input{}
	for n, in := range inputs {
		position, placed := int(at(in.second).Unix()), false
		if k.axis == count {
			position = n
		}
		for end := position - 50; end < position+50; end++ {
			isOpen := k.axis != event || end > int(at(in.watermark).Unix())
			if end%k.slide == 0 && end-k.length <= position && position < end && isOpen {
				if placed = true; k.axis != count || end <= len(inputs) {
					windows[end] = append(windows[end], in)
				}
			}
		}
		if !placed {
			late = append(late, in.id)
		}
	}
	return windows, late
}

func (k kind) span(end int) string {
	if k.axis == count {
		return span(window.Window{})
	}
	return fmt.Sprint(end-k.length, end)
}

func span(w window.Window) string { return fmt.Sprint(w.Start.Unix(), w.End.Unix()) }

func twoSources(newBolt func() topology.Bolt, tasks int) galetest.Setup {
	return galetest.Topology(define(func(b *topology.Builder) {
		b.Spout("left", newTimedSpout)
		b.Spout("right", newTimedSpout)
		b.Bolt("window", newBolt).Parallelism(tasks).FieldsGrouping("left", "key").FieldsGrouping("right", "key")
	})).Feed("left", "right").Set("topology.state.checkpoint.interval.ms", 60_000)
}

func expectLines(t *testing.T, run *galetest.Run, want []string) {
	t.Helper()
	var got []string
	for _, values := range run.Emitted("window") {
		got = append(got, values[0].(string))
	}
	slices.Sort(got)
	slices.Sort(want)
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %d results:\n%q\nwant %d:\n%q", len(got), got, len(want), want)
	}
}

func TestWindowsMatchABruteForceModel(t *testing.T) {
	for _, keyed := range []bool{false, true} {
		forEachKind(t, func(t *testing.T, k kind, random *rand.Rand) {
			spec, tasks := k.spec(), 1
			if keyed {
				spec, tasks = spec.By("key"), 3
			}
			twoSources(window.Aggregate(spec, addID, func(_ context.Context, w window.Window, ids []int64, out *window.Collector) error {
				out.Emit(fmt.Sprint(span(w), w.Key, ids))
				return nil
			}, "line"), tasks).Test(t, func(t *testing.T, run *galetest.Run) {
				groups := map[string][]input{}
				inputs := play(run, k, random)
				for _, in := range inputs {
					key := "[]"
					if keyed {
						key = fmt.Sprint([]any{in.key})
					}
					groups[key] = append(groups[key], in)
				}
				var want []string
				wantLate := 0
				for key, group := range groups {
					windows, late := bruteForce(k, group)
					for end, members := range windows {
						want = append(want, k.span(end)+key+" "+fmt.Sprint(idsOf(members)))
					}
					wantLate += len(late)
				}
				expectLines(t, run, want)
				if k.axis == event && (wantLate == 0 || len(run.Tuples("window", "late")) != wantLate) {
					t.Errorf("got %d late tuples; want %d", len(run.Tuples("window", "late")), wantLate)
				}
			})
		})
	}
}

func emitPair(_ context.Context, w window.Window, left, right *topology.Tuple, out *window.Collector) error {
	match := int64(-1)
	if right != nil {
		match = right.Int(0)
	}
	out.Emit(fmt.Sprintln(span(w), left.Int(0), match))
	return nil
}

// pairsOf tries every pair of a window's members.
func pairsOf(span string, members []input, isOuter bool) (lines []string) {
	for _, l := range members {
		before := len(lines)
		for _, r := range members {
			if l.source == "left" && r.source == "right" && l.key != nil && l.key == r.key {
				lines = append(lines, fmt.Sprintln(span, l.id, r.id))
			}
		}
		if isOuter && l.source == "left" && len(lines) == before {
			lines = append(lines, fmt.Sprintln(span, l.id, -1))
		}
	}
	return lines
}

func TestJoinsMatchABruteForceModel(t *testing.T) {
	left, right := window.Side{Source: "left", Key: []string{"key"}}, window.Side{Source: "right", Key: []string{"key"}}
	for _, outer := range []bool{false, true} {
		forEachKind(t, func(t *testing.T, k kind, random *rand.Rand) {
			join, tasks := window.InnerJoin, 2
			if outer {
				join = window.LeftJoin
			}
			if k.axis == count {
				k.length, tasks = k.length+1, 1
			}
			twoSources(join(k.spec(), left, right, emitPair, "line"), tasks).Test(t, func(t *testing.T, run *galetest.Run) {
				var want []string
				windows, _ := bruteForce(k, play(run, k, random))
				for end, members := range windows {
					want = append(want, pairsOf(k.span(end), members, outer)...)
				}
				expectLines(t, run, want)
			})
		})
	}
}
