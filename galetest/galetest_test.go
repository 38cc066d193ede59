package galetest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
)

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func split(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	for word := range strings.FieldsSeq(in.String(0)) {
		switch word {
		case "error":
			return errors.New("a bad word")
		case "panic":
			panic("a worse word")
		case "slow":
			time.Sleep(time.Second)
		}
		topology.TaskFrom(ctx).Counter("words").Add(1)
		out.Emit(word)
	}
	return nil
}

var splitter = galetest.BasicBolt(topology.Func(split, "word"), "line")

// A tally holds its tuples until a tick, and then emits how many there were.
type tally struct {
	topology.BaseBolt
	out     *topology.Collector
	held    []*topology.Tuple
	cleaned *bool
}

func (*tally) Outputs() []topology.Stream {
	return []topology.Stream{{Fields: []string{"count"}}, {ID: "ticks", Fields: []string{"time"}}}
}

func (b *tally) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	b.out = out
	return nil
}

func (b *tally) Execute(_ context.Context, in *topology.Tuple) {
	if !in.IsTick() {
		b.held = append(b.held, in)
		return
	}
	if b.out.Stream("ticks").Emit(nil, time.Now()); len(b.held) > 0 {
		b.out.EmitAnchored(b.held, len(b.held))
	}
	for _, held := range b.held {
		b.out.Ack(held)
	}
	b.held = nil
}

func (b *tally) Cleanup(context.Context) error {
	if b.cleaned != nil {
		*b.cleaned = true
	}
	return nil
}

func newTally() topology.Bolt { return new(tally) }

// numbers is endless, and replays what fails.
type numbers struct {
	topology.BaseSpout
	out  *topology.SpoutCollector
	next int
}

func newNumbers() topology.Spout { return new(numbers) }

func (*numbers) Outputs() []topology.Stream { return topology.Fields("line") }

func (s *numbers) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *numbers) NextTuple(context.Context) error {
	s.next++
	s.out.EmitTracked(s.next, fmt.Sprint(s.next))
	return nil
}

func (s *numbers) Fail(_ context.Context, id any, _ error) { s.out.EmitTracked(id, fmt.Sprint(id)) }

var pipeline = galetest.Topology(topology.Define("pipeline", func(b *topology.Builder, _ struct{}) error {
	b.Spout("lines", newNumbers).Parallelism(3)
	b.BasicBolt("split", topology.Func(split, "word")).Parallelism(2).ShuffleGrouping("lines")
	b.Bolt("tally", newTally).GlobalGrouping("split").TickEvery(10 * time.Second)
	b.BasicBolt("store", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error { return nil })).
		Concurrency(4).ShuffleGrouping("tally")
	return nil
}).With(struct{}{}))

func TestABoltAloneTakesNoTime(t *testing.T) {
	splitter.Test(t, func(t *testing.T, run *galetest.Run) {
		began := time.Now()
		first, second := run.Emit(galetest.Input, "high wind"), run.Emit(galetest.Input, "rain")
		equal(t, run.Emitted(galetest.Subject), [][]any{{"high"}, {"wind"}, {"rain"}})
		equal(t, run.Acked(galetest.Input), []any{first, second})
		equal(t, run.Metric(galetest.Subject, "words"), 3.0)
		equal(t, time.Since(began), time.Duration(0))
	})
}

func TestErrorsAndPanicsFailTheirTuples(t *testing.T) {
	splitter.Test(t, func(t *testing.T, run *galetest.Run) {
		for range 10 { // more than a cluster would report
			run.Emit(galetest.Input, "error")
		}
		run.Emit(galetest.Input, "panic")
		last := run.Emit(galetest.Input, "calm")
		run.Drain()
		failed := run.Failed(galetest.Input)
		equal(t, len(failed), 11)
		equal(t, failed[0], galetest.Failure{ID: 0, Cause: &topology.ComponentError{Component: galetest.Subject, Task: 2, Message: "a bad word"}})
		equal(t, run.Acked(galetest.Input), []any{last})
		if errs := run.Errors(); len(errs) != 11 || !strings.HasPrefix(errs[10].Error(), "subject: panic: a worse word") {
			t.Errorf("got the errors %v", errs)
		}
	})
}

func TestWhatABoltEmitsBeforeItSleepsGoesOn(t *testing.T) {
	pipeline.Feed("lines").Hold("tally").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("lines", "quick slow")
		equal(t, len(run.Held()), 1)
		run.Advance(time.Second)
		equal(t, len(run.Held()), 2)
	})
}

func TestTicksComeAsTimeIsMoved(t *testing.T) {
	var cleaned bool
	galetest.Bolt(func() topology.Bolt { return &tally{cleaned: &cleaned} }, "word").
		Set("topology.tick.tuple.freq.secs", 10).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit(galetest.Input, "a")
		run.Emit(galetest.Input, "b")
		run.Advance(10*time.Second - 1)
		equal(t, len(run.Emitted(galetest.Subject))+len(run.Acked(galetest.Input)), 0)
		run.Advance(1)
		equal(t, run.Emitted(galetest.Subject), [][]any{{int64(2)}})
		equal(t, run.Acked(galetest.Input), []any{0, 1})
		run.Advance(24 * time.Hour)
		ticks := run.Tuples(galetest.Subject, "ticks")
		equal(t, len(ticks), 1+24*360)
		equal(t, ticks[0].Time(0), time.Date(2000, 1, 1, 0, 0, 10, 0, time.UTC))
	})
	equal(t, cleaned, true)
}

func TestAHeldTupleTimesOut(t *testing.T) {
	galetest.Bolt(newTally, "word").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit(galetest.Input, "a")
		run.Advance(29 * time.Second)
		equal(t, len(run.Failed(galetest.Input)), 0)
		run.Advance(4 * time.Second)
		if failed := run.Failed(galetest.Input); len(failed) != 1 || !errors.Is(failed[0].Cause, topology.ErrTimeout) {
			t.Errorf("got the failures %v", failed)
		}
	})
}

func TestASpoutAloneHearsTheTestsVerdicts(t *testing.T) {
	galetest.Spout(newNumbers).Set("topology.max.spout.pending", 2).Test(t, func(t *testing.T, run *galetest.Run) {
		held := run.Held()
		run.Ack(held[0])
		run.Fail(held[1], errors.New("no"))
		equal(t, run.Emitted(galetest.Subject), [][]any{{"1"}, {"2"}, {"3"}, {"2"}})
		equal(t, run.Acked(galetest.Subject), []any{1})
		equal(t, run.Failed(galetest.Subject)[0].ID, 2)
		equal(t, len(run.Held()), 2)
	})
}

func TestATopologyDrainsAFixedInput(t *testing.T) {
	const lines = 3000
	pipeline.Feed("lines").Set("topology.max.spout.pending", 1000).Test(t, func(t *testing.T, run *galetest.Run) {
		for range lines {
			run.Emit("lines", "high wind")
		}
		equal(t, len(run.Emitted("lines")), 1000)
		run.Drain()
		equal(t, run.Emitted("tally"), [][]any{{int64(2000)}, {int64(2000)}, {int64(2000)}})
		equal(t, len(run.Acked("lines")), lines)

		run.Emit("lines", "more")
		equal(t, len(run.Emitted("split")), 2*lines+1)
	})
}

func TestABoltInTheMiddleCanBeFedAndOneAtTheEndHeld(t *testing.T) {
	pipeline.Feed("lines", "tally").Hold("store").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("lines", "goes nowhere")
		unread, stored := run.EmitOn("tally", "ticks", time.Now()), run.Emit("tally", 7)
		equal(t, run.Acked("tally"), []any{unread})
		equal(t, run.Held()[0].Int(0), int64(7))
		run.Ack(run.Held()...)
		equal(t, run.Acked("tally"), []any{unread, stored})
	})
}

func TestABoltMayCallAServerOutsideTheTest(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	defer server.Close()
	galetest.BasicBolt(topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		response, err := server.Client().Get(in.String(0))
		if err != nil {
			return err
		}
		out.Emit(response.StatusCode)
		return response.Body.Close()
	}, "status"), "url").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit(galetest.Input, server.URL)
		equal(t, run.Emitted(galetest.Subject), [][]any{{int64(http.StatusTeapot)}})
	})
}
