package main

import (
	"strings"
	"testing"

	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

func TestDescribeNamesTheGuaranteeAndWhatACheckpointWaitsFor(t *testing.T) {
	table := []graph.State{{Name: "at", Kind: graph.TableState}}
	topology := &graph.Topology{Components: []graph.Component{
		{ID: "file", Spout: true, States: table}, {ID: "queue", Spout: true}, {ID: "aside", Spout: true},
		{ID: "count", States: table, Inputs: []graph.Input{{Source: "file"}, {Source: "queue"}}},
	}}
	report := &stats.Checkpoints{Last: 4, AgeMillis: 9000, Bytes: 2500, Open: 5, OpenAgeMillis: 8000, WaitingFor: []string{"a slow disk"}}
	var text strings.Builder
	var warnings []string
	describe := func() string {
		text.Reset()
		printCheckpoints(&text, diagnosis.Of(topology, []diagnosis.Reading{{ID: 1, Component: "count", Stats: stats.Task{Checkpoints: report, Warnings: warnings}}}, diagnosis.Surroundings{}))
		return text.String()
	}
	got := describe()
	for _, want := range []string{"at least once", `Spout "queue"`, "number 4, 9s ago, with 2.5 kB", "5 has been open for 8s", "a slow disk"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
	topology.Components[1].States = table
	if got := describe(); !strings.Contains(got, "exactly once") {
		t.Errorf("with only positioned spouts before the state:\n%s", got)
	}
	warnings = []string{"count " + stats.HoldsAcrossCheckpoints}
	if got := describe(); !strings.Contains(got, "at least once") || !strings.Contains(got, `Bolt "count"`) {
		t.Errorf("with a bolt that holds tuples:\n%s", got)
	}
}
