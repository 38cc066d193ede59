package stream_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

func TestAJobThatHasEndedGoesOnWithMoreInput(t *testing.T) {
	first := []event{{ID: "1", Key: "a", At: at(1)}, {ID: "2", Key: "a", At: at(12)}, {ID: "3", Key: "a", At: at(13)}}
	more := []event{{ID: "4", Key: "a", At: at(14)}, {ID: "5", Key: "b", At: at(15)}, {ID: "6", Key: "a", At: at(21)}}
	tens := window.Tumbling(10 * time.Second)
	want := map[string][]string{
		"closed":   {"a 0 1", "a 10 2", "b 10 1", "a 20 1"},
		"late":     {"count"},
		"kept":     {"a 0 1", "a 10 2", "a 10 3", "b 10 1", "a 20 1"},
		"distinct": {"1", "5"},
		"pairs":    {"11", "22", "23", "32", "33", "24", "42", "34", "43", "44", "55", "66"},
		"trailing": {"1 1", "2 1", "3 2", "4 3", "5 1", "6 4"},
	}
	job := func(events []event) *topology.Topology {
		return define(func(b *topology.Builder) {
			in := stream.KeyBy(stream.From(b, "in", stream.Slice(events)).Timed(timeOf, 0, window.LateTo("late-records")), keyOf)
			show := func(r stream.Result[string, int64]) string {
				return fmt.Sprint(r.Key, " ", r.Start.Second(), " ", r.Value)
			}
			stream.Map(stream.Count(in, "count", tens), show).Print("closed")
			stream.Map(stream.Count(in, "patient", tens.AllowLateness(time.Second)), show).Print("kept")
			stream.Map(stream.Distinct(in, "once", time.Minute), func(e event) string { return e.ID }).Print("distinct")
			stream.IntervalJoin(in, in, "near", 2*time.Second, 2*time.Second, func(l, r event) string { return l.ID + r.ID }).Print("pairs")
			stream.Trailing(in, "recent", 10*time.Second, func(e event, recent []event) string { return fmt.Sprint(e.ID, " ", len(recent)) }).Print("trailing")
			stream.Map(stream.Late(b, "late-records"), func(f stream.Failure) string { return f.Operator }).Print("late")
		})
	}
	galetest.Topology(job(first)).Capture("closed", "late", "kept", "distinct", "pairs", "trailing").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Minute)
		for range 2 { // the second time, nothing is new
			if err := run.Replace(job(append(first, more...))); err != nil {
				t.Fatal(err)
			}
			run.Advance(time.Minute)
		}
		for sink, rows := range want {
			wantInAnyOrder(t, sink, galetest.Written[string](run, sink), rows)
		}
	})
}

func TestWindowsThatWereBriefAreClosedByTheEndToo(t *testing.T) {
	// Each call of the source reads a part, and has its watermark asked for. The windows are brief from the third on.
	var first []event
	for second := range 3000 {
		first = append(first, event{Key: "a", At: at(second)})
	}
	job := func(events []event) *topology.Topology {
		slowly := func(yield func(event) bool) {
			for _, e := range events {
				time.Sleep(100 * time.Microsecond)
				if !yield(e) {
					return
				}
			}
		}
		return define(func(b *topology.Builder) {
			in := stream.From(b, "in", stream.Seq(slowly)).Timed(timeOf, disorder, window.DropLate())
			asText(stream.Count(stream.KeyBy(in, keyOf), "count", window.Tumbling(20*time.Second)), "out")
		})
	}
	galetest.Topology(job(first)).Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Minute)
		if err := run.Replace(job(append(first, first[len(first)-1]))); err != nil {
			t.Fatal(err)
		}
		run.Advance(time.Minute)
		want := resultsOf(slidingModel(first, 20*time.Second, 20*time.Second), func(events []event) int { return len(events) })
		wantInAnyOrder(t, "out", galetest.Written[string](run, "out"), want)
	})
}
