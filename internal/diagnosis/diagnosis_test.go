package diagnosis

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

// chain is source → first → second, listed out of order.
var chain = &graph.Topology{Components: []graph.Component{
	{ID: "second", Inputs: []graph.Input{{Source: "first", Stream: "default"}}},
	{ID: "source", Spout: true},
	{ID: "first", Inputs: []graph.Input{{Source: "source", Stream: "default"}}},
}}

// task has run for ten seconds. Busy and blocked are percentages.
func task(component string, executed, busy, blocked int64) Reading {
	t := stats.Task{Millis: 10_000, Load: stats.Load{BusyMillis: 100 * busy, BlockedMillis: 100 * blocked}}
	for _, in := range chain.Component(component).Inputs {
		t.Inputs = append(t.Inputs, stats.Input{Source: in.Source, Stream: in.Stream, Executed: executed})
	}
	return Reading{Component: component, Stats: t}
}

func TestTheBottleneckIsTheBusyBoltThatOthersWaitFor(t *testing.T) {
	silent := task("first", 10, 100, 0)
	silent.Silent = true
	for name, c := range map[string]struct {
		readings        []Reading
		want, explained string
	}{
		"idle":                           {[]Reading{task("source", 0, 1, 0), task("first", 10, 5, 0)}, "", ""},
		"a spout that sleeps":            {[]Reading{task("source", 0, 100, 0), task("first", 10, 5, 0)}, "", ""},
		"busy, and keeping up":           {[]Reading{task("source", 0, 5, 0), task("first", 10, 70, 0)}, "", ""},
		"an old reading":                 {[]Reading{silent}, "", ""},
		"busy, and waited for":           {[]Reading{task("source", 0, 5, 50), task("first", 10, 70, 0)}, "first", "source waits 50%"},
		"behind a bolt that waits":       {[]Reading{task("first", 10, 10, 90), task("second", 10, 99, 0)}, "second", "first waits 90%"},
		"only what is downstream waits":  {[]Reading{task("first", 10, 70, 0), task("second", 10, 0, 90)}, "", ""},
		"one task has most of the input": {[]Reading{task("first", 90, 95, 0), task("first", 10, 10, 0)}, "first", "1.8 times its share"},
	} {
		var got Bottleneck
		if found := Of(chain, c.readings, Surroundings{}).Bottleneck; found != nil {
			got = *found
		}
		if got.Component != c.want || !strings.Contains(got.Reason, c.explained) {
			t.Errorf("%s: got %+v, want %q because %q", name, got, c.want, c.explained)
		}
	}
}

func TestWhatHoldsUpCheckpointsIsAWarning(t *testing.T) {
	source := task("source", 0, 0, 0)
	source.Stats.Checkpoints = &stats.Checkpoints{Problems: []string{"its disk is full"}}
	if diff := cmp.Diff([]string{"its disk is full"}, Of(chain, []Reading{source}, Surroundings{}).Warnings); diff != "" {
		t.Error(diff)
	}
}

func TestEdgesHaveRatesAndFailuresHaveCauses(t *testing.T) {
	source := task("source", 0, 0, 0)
	source.Stats.Load.Failures = map[string]int64{stats.TimedOut: 10, "second": 30}
	view := Of(chain, []Reading{source, task("first", 100, 0, 0), task("first", 50, 0, 0), task("second", 20, 0, 0)}, Surroundings{})
	edges := []Edge{{From: "source", To: "first", Stream: "default", Rate: 15}, {From: "first", To: "second", Stream: "default", Rate: 2}}
	failures := []Failure{{"failed by second", "second", 3, 30}, {"timed out", "", 1, 10}}
	if diff := cmp.Diff([]any{edges, failures}, []any{view.Edges, view.Failures}); diff != "" {
		t.Error(diff)
	}
}
