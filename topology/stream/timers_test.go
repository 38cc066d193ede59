package stream_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
)

func TestManySlowTimersDoNotAddUpToATimeout(t *testing.T) {
	const keys = 100
	due := state.NewTimer("due", state.EventTime)
	job := define(func(b *topology.Builder) {
		set := func(c *stream.Call[int64, int64], _ event) error {
			due.Set(c.StateKey(), at(10))
			return nil
		}
		ring := func(c *stream.Call[int64, int64], _ *state.Timer) error {
			time.Sleep(time.Second)
			c.Emit(c.Key())
			return nil
		}
		stream.Process(stream.KeyBy(timed(b, "in"), amountOf), "ring", set, ring, due).Print("out")
	})
	galetest.Topology(job).Feed("in").Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		var events []event
		var want []int64
		for key := range int64(keys) {
			events, want = append(events, event{At: at(0), amount: key}), append(want, key)
		}
		galetest.Send(run, "in", events...)
		run.Watermark("in", at(1000))
		run.Advance(2 * keys * time.Second)
		wantInAnyOrder(t, "out", galetest.Written[int64](run, "out"), want)
		if errs := run.Errors(); len(errs) > 0 {
			t.Error(errs)
		}
	})
}

func TestAPoisonTimerDoesNotCostItsKeyTheOtherFirings(t *testing.T) {
	due := state.NewTimer("due", state.EventTime)
	job := define(func(b *topology.Builder) {
		set := func(c *stream.Call[string, int], _ event) error {
			due.Set(c.StateKey(), at(10))
			return nil
		}
		ring := func(c *stream.Call[string, int], _ *state.Timer) error {
			second := int(c.Time().Sub(epoch).Seconds())
			if second == 30 {
				panic("the third firing")
			}
			due.Set(c.StateKey(), at(second+10))
			c.Emit(second)
			return nil
		}
		stream.Process(stream.KeyBy(timed(b, "in"), keyOf), "ring", set, ring, due).Print("out")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", event{Key: "k", At: at(0)})
		run.Watermark("in", at(1000))
		run.Drain()
		wantInOrder(t, "out", galetest.Written[int](run, "out"), []int{10, 20})
		wantInOrder(t, "failed", failuresOf(run), []string{fmt.Sprint("ring ", at(30))})
		wantError(t, run, "the third firing")
	})
}

func TestAPoisonClockTimerDoesNotCostItsKeyTheOtherFirings(t *testing.T) {
	for name, c := range map[string]struct {
		// The timer is set this far from now, and that firing panics.
		delay     time.Duration
		badFiring int
		want      []int
	}{
		"soon":        {10 * time.Millisecond, 3, []int{1, 2}},
		"at once":     {0, 3, []int{1, 2}},
		"in the past": {-time.Hour, 1, nil},
	} {
		due, firings := state.NewTimer("due", state.Clock), state.NewValue[int]("firings")
		job := define(func(b *topology.Builder) {
			set := func(call *stream.Call[string, int], _ event) error { //nolint:unparam // it must have that type
				due.Set(call.StateKey(), time.Now().Add(c.delay))
				return nil
			}
			ring := func(call *stream.Call[string, int], _ *state.Timer) error {
				firing := firings.Get(call.StateKey()) + 1
				if firing == c.badFiring {
					panic("a bad firing")
				}
				firings.Set(call.StateKey(), firing)
				call.Emit(firing)
				return set(call, event{})
			}
			stream.Process(stream.KeyBy(timed(b, "in"), keyOf), "ring", set, ring, due, firings).Print("out")
			stream.Failures(b).Print("failed")
		})
		t.Run(name, func(t *testing.T) {
			galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
				galetest.Send(run, "in", event{Key: "k", At: at(0)})
				run.Advance(5 * time.Minute)
				run.Drain()
				wantInOrder(t, "out", galetest.Written[int](run, "out"), c.want)
				if failures := failuresOf(run); len(failures) != 1 {
					t.Errorf("given up: %q, want one firing", failures)
				}
				wantError(t, run, "a bad firing")
			})
		})
	}
}

func TestACallKnowsItsTaskAndItsWatermark(t *testing.T) {
	job := define(func(b *topology.Builder) {
		tell := func(c *stream.Call[string, string], _ event) error {
			c.Emit(fmt.Sprint(topology.TaskFrom(c.Context()).Component(), " ", c.Watermark()))
			return nil
		}
		stream.Process(stream.KeyBy(timed(b, "in"), keyOf), "tell", tell, nil, state.NewValue[int]("unused")).Print("out")
	})
	galetest.Topology(job).Feed("in").Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", event{At: at(60)})
		galetest.Send(run, "in", event{At: at(61)})
		wantInOrder(t, "out", galetest.Written[string](run, "out"), []string{fmt.Sprint("tell ", time.Time{}), fmt.Sprint("tell ", at(60).Add(-disorder))})
	})
}
