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

const badAmount = 100

// reduceAmounts sums the events with Reduce, and prints the sums as "out". Check is given each pair.
func reduceAmounts(over window.Spec, check func(a, b event)) func(*topology.Builder) {
	return func(b *topology.Builder) {
		reduced := stream.Reduce(stream.KeyBy(timed(b, "in"), keyOf), "total", over, func(a, b event) event {
			check(a, b)
			return event{ID: a.ID, amount: a.amount + b.amount}
		})
		stream.Map(reduced, func(r stream.Result[string, event]) int64 { return r.Value.amount }).Print("out")
		stream.Failures(b).Print("failed")
	}
}

func TestABadFirstRecordCostsReduceNoGoodRecords(t *testing.T) {
	refuseBad := func(a, b event) {
		if a.ID == "bad" || b.ID == "bad" {
			panic("a bad record")
		}
	}
	for name, c := range map[string]struct {
		over     window.Spec
		badAt    int
		want     []int64
		failures int
	}{
		"running":         {stream.Running(), 61, []int64{badAmount, 1, 3, 7}, 1},
		"tumbling":        {window.Tumbling(time.Minute), 61, []int64{7}, 1},
		"a session":       {window.Session(time.Minute), 61, []int64{7}, 1},
		"sliding":         {window.Sliding(2*time.Minute, time.Minute), 61, []int64{7, 7}, 1},
		"an earlier pane": {window.Sliding(2*time.Minute, time.Minute), 59, []int64{badAmount, 7, 7}, 1},
		"a later pane":    {window.Sliding(3*time.Minute, time.Minute), 121, []int64{7, 7, 7, badAmount}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			job := define(reduceAmounts(c.over, refuseBad))
			galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
				bad := event{ID: "bad", At: at(c.badAt), amount: badAmount}
				good := []event{{At: at(62), amount: 1}, {At: at(63), amount: 2}, {At: at(64), amount: 4}}
				if bad.At.Before(good[0].At) {
					galetest.Send(run, "in", bad)
					run.Checkpoint()
					galetest.Send(run, "in", good...)
				} else {
					galetest.Send(run, "in", append(good, bad)...)
				}
				run.Watermark("in", at(1000))
				run.Drain()
				wantInOrder(t, "the sums", galetest.Written[int64](run, "out"), c.want)
				failures := failuresOf(run)
				if len(failures) != c.failures || strings.Count(fmt.Sprint(failures), `"bad"`) != c.failures {
					t.Errorf("given up: %.900v, want the bad record %d times", failures, c.failures)
				}
				wantError(t, run, "a bad record")
			})
		})
	}
}

func TestTwoBadRecordsInOneSlidingWindowCostReduceNoGoodRecords(t *testing.T) {
	job := define(reduceAmounts(window.Sliding(3*time.Minute, time.Minute), func(a, b event) {
		if a.ID == "bad" || b.ID == "bad" {
			panic("a bad record")
		}
	}))
	galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", event{ID: "bad", At: at(1), amount: badAmount}, event{ID: "bad", At: at(61), amount: badAmount})
		galetest.Send(run, "in", event{At: at(121), amount: 1}, event{At: at(122), amount: 2})
		run.Watermark("in", at(1000))
		run.Drain()
		wantInOrder(t, "the sums", galetest.Written[int64](run, "out"), []int64{badAmount, badAmount, 3, 3, 3})
		for _, failure := range failuresOf(run) {
			if !strings.Contains(failure, `"bad"`) {
				t.Errorf("given up: %s, want only bad records", failure)
			}
		}
		wantError(t, run, "a bad record")
	})
}

func TestReduceShowsBothOfTwoRecordsThatDoNotGoTogether(t *testing.T) {
	job := define(reduceAmounts(stream.Running(), func(a, b event) {
		if a.ID != b.ID {
			panic("two currencies")
		}
	}))
	galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", event{ID: "euro", At: at(1), amount: 1}, event{ID: "yen", At: at(2), amount: 2}, event{ID: "euro", At: at(3), amount: 4})
		run.Drain()
		wantInOrder(t, "the sums", galetest.Written[int64](run, "out"), []int64{1, 5})
		failures := galetest.Written[stream.Failure](run, "failed")
		if len(failures) != 1 || !strings.Contains(failures[0].Record, "yen") {
			t.Fatalf("given up: %.900v, want the later record", failures)
		}
		for _, part := range []string{"two currencies", "euro", "yen"} {
			if !strings.Contains(failures[0].Error, part) {
				t.Errorf("the error lacks %q: %s", part, failures[0].Error)
			}
		}
		wantError(t, run, "two currencies")
	})
}

func TestAPanicInReduceLeavesNoTraceInTheRecordThatIsKept(t *testing.T) {
	type counts = map[string]int64
	job := define(func(b *topology.Builder) {
		records := stream.Map(timed(b, "in"), func(e event) counts { return counts{e.ID: e.amount} })
		reduced := stream.Reduce(stream.KeyBy(records, func(counts) int { return 0 }), "total", window.Tumbling(time.Minute), func(a, b counts) counts {
			for name, count := range a {
				b[name] += count
			}
			if b["bad"] > 0 {
				panic("a bad record")
			}
			return b
		})
		stream.Map(reduced, func(r stream.Result[int, counts]) string { return fmt.Sprint(r.Value) }).Print("out")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Feed("in").Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", event{ID: "bad", At: at(1), amount: 9}, event{ID: "a", At: at(2), amount: 1}, event{ID: "a", At: at(3), amount: 2})
		run.Watermark("in", at(1000))
		run.Drain()
		wantInOrder(t, "the totals", galetest.Written[string](run, "out"), []string{"map[a:3]"})
		wantInOrder(t, "failed", failuresOf(run), []string{`total {"bad":9}`})
		wantError(t, run, "a bad record")
	})
}
