package autoscale

import (
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/internal/stats"
)

// decideFor measures a source, a bolt that never rests with 100 tuples a second, and a sink. Adjust is given the
// heartbeats of the first and the last, at the start of the window and at its end.
func decideFor(adjust func(seconds float64, source, sink *stats.Task)) Verdict {
	reads := func(source string) []graph.Input { return []graph.Input{{Source: source}} }
	topology := &graph.Topology{Components: []graph.Component{
		{ID: "source", Spout: true}, {ID: "work", Inputs: reads("source")}, {ID: "sink", Inputs: reads("work")},
	}}
	readingsAt := func(age time.Duration) map[int]Reading {
		millis := age.Milliseconds()
		source := stats.Task{Millis: millis, Outputs: []stats.Output{{Emitted: millis / 10}}, Load: stats.Load{BlockedMillis: millis * 3 / 4}}
		work := stats.Task{Millis: millis, Inputs: []stats.Input{{Source: "source", Executed: millis / 10}}, Load: stats.Load{BusyMillis: millis}}
		sink := stats.Task{Millis: millis, Inputs: []stats.Input{{Source: "work", Executed: millis / 10}}}
		adjust(age.Seconds(), &source, &sink)
		return map[int]Reading{1: {Component: "source", Stats: source}, 2: {Component: "work", Stats: work}, 3: {Component: "sink", Stats: sink}}
	}
	return Decide(steady([]Component{
		{ID: "sink", Sink: true, Tasks: 1, Sources: []string{"work"}},
		{ID: "source", Spout: true, Tasks: 1},
		{ID: "work", Tasks: 1, Sources: []string{"source"}},
	}, loadsBetween(topology, readingsAt(0), readingsAt(growAfter))))
}

func TestRowsThatAwaitACheckpointAreNoSlowStore(t *testing.T) {
	verdict := decideFor(func(_ float64, _, sink *stats.Task) { sink.Metrics = map[string]float64{stats.UndeliveredRows: 6000} })
	if verdict.Step == nil || verdict.Step.Summary() != "work 1 -> 7 tasks" || len(verdict.Holds) > 0 {
		t.Errorf("got the step %+v and the holds %+v", verdict.Step, verdict.Holds)
	}
}

func TestNothingGrowsWhileASinkFillsUp(t *testing.T) {
	verdict := decideFor(func(_ float64, _, sink *stats.Task) {
		sink.Metrics = map[string]float64{stats.UndeliveredRows: 6000}
		sink.Warnings = []string{"6000 " + stats.RowsAreUndelivered + ": connection refused"}
	})
	if verdict.Step != nil || len(verdict.Holds) != 1 || verdict.Holds[0].Cause != scaling.SlowStore {
		t.Errorf("got the step %+v and the holds %+v", verdict.Step, verdict.Holds)
	}
}

func TestRecordsThatAwaitACheckpointAreNoArrivals(t *testing.T) {
	verdict := decideFor(func(seconds float64, source, _ *stats.Task) {
		unread := 100 * seconds // 200 arrive in a second
		source.Metrics = map[string]float64{stats.BacklogRecords: unread, stats.KafkaLag: unread + 100*seconds}
	})
	if verdict.Step == nil || verdict.Step.Summary() != "work 1 -> 4 tasks" {
		t.Errorf("got %+v", verdict.Step)
	}
}

func TestASourceWithABacklogInBytesIsNotSaidToReportNone(t *testing.T) {
	verdict := decideFor(func(_ float64, source, _ *stats.Task) {
		source.Load.BlockedMillis = source.Millis
		source.Metrics = map[string]float64{stats.BacklogBytes: 1.2e9}
	})
	if verdict.Step == nil || !strings.Contains(verdict.Step.Reason, "1.2 GB left to read") || strings.Contains(verdict.Step.Reason, "no backlog") {
		t.Errorf("got %+v", verdict.Step)
	}
}
