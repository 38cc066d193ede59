package stream_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

// Reduce calls its function only from a total's second record on, so a bad record can start a subtotal unnoticed.
func TestABadRecordThatStartsASubtotalCostsNoGoodRecords(t *testing.T) {
	refuseBad := func(a, b event) {
		if a.ID == "bad" || b.ID == "bad" {
			panic("a bad record")
		}
	}
	minute := window.Tumbling(time.Minute)
	sums := map[string]func(*stream.Keyed[string, event]) *stream.Stream[int64]{
		"Reduce": func(byKey *stream.Keyed[string, event]) *stream.Stream[int64] {
			reduced := stream.Reduce(byKey, "total", minute, func(a, b event) event {
				refuseBad(a, b)
				return event{amount: a.amount + b.amount}
			})
			return stream.Map(reduced, func(r stream.Result[string, event]) int64 { return r.Value.amount })
		},
		"TopN": func(byKey *stream.Keyed[string, event]) *stream.Stream[int64] {
			top := stream.TopN(byKey, "total", minute, 10, func(a, b event) int {
				refuseBad(a, b)
				return strings.Compare(a.ID, b.ID)
			})
			return stream.Map(top, func(r stream.Result[string, []event]) int64 { return sumOf(r.Value) })
		},
	}
	good := func(amount int64) event { return event{ID: fmt.Sprint(amount), Key: "k", At: at(10), amount: amount} }
	for name, sum := range sums {
		job := define(func(b *topology.Builder) {
			sum(stream.KeyBy(timed(b, "in"), keyOf)).Print("out")
			stream.Failures(b).Print("failed")
		})
		t.Run(name, func(t *testing.T) {
			galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
				galetest.Send(run, "in", good(1))
				run.Checkpoint()
				galetest.Send(run, "in", event{ID: "bad", Key: "k", At: at(10), amount: 100}, good(2), good(4), good(8))
				run.Watermark("in", at(1000))
				run.Drain()
				wantInOrder(t, "the window's sum", galetest.Written[int64](run, "out"), []int64{15})
				if failures := failuresOf(run); len(failures) != 1 || !strings.Contains(failures[0], "bad") {
					t.Errorf("given up: %.900v, want only the bad record", failures)
				}
				wantError(t, run, "a bad record")
			})
		})
	}
}

func TestABadRecordThatStartsAWindowCostsTopNNoGoodRecords(t *testing.T) {
	job := define(func(b *topology.Builder) {
		byShare := func(a, b event) int { return int(100/a.amount - 100/b.amount) }
		top := stream.TopN(stream.KeyBy(timed(b, "in"), keyOf), "top", window.Tumbling(time.Minute), 10, byShare)
		stream.Map(top, func(r stream.Result[string, []event]) int64 { return sumOf(r.Value) }).Print("out")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", event{At: at(1)}, event{At: at(2), amount: 2}, event{At: at(3), amount: 4})
		run.Watermark("in", at(1000))
		run.Drain()
		wantInOrder(t, "the window's sum", galetest.Written[int64](run, "out"), []int64{6})
		wantError(t, run, "divide by zero")
	})
}
