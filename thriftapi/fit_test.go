package thriftapi

import (
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

func TestALargeTopologysReplyFitsTheJavaClientsFrameAndSaysWhatItLacks(t *testing.T) {
	const javaFrameBytes = 128 << 10
	task := stats.Task{Outputs: []stats.Output{{Stream: "default"}}, Inputs: []stats.Input{{Source: "sentences", Stream: "default"}}}
	for _, c := range []struct {
		executors, errors int
		has, lacks        string
	}{
		{60, 10, str("86400").bytes, "leaves out"},
		{60, 60, "leaves out older errors.", "…"},
		{130, 1, str("600").bytes, str("10800").bytes},
		{190, 1, str(":all-time").bytes, str("600").bytes},
		{1000, 1, "all statistics", str(":all-time").bytes},
	} {
		fake := newFake(t)
		fake.cluster.Topologies = []TopologySummary{{TopologyBasics: TopologyBasics{ID: "wc-1", Name: "wc"}}}
		fake.info = TopologyInfo{
			TopologyBasics: TopologyBasics{ID: "wc-1"},
			Errors:         map[string][]stats.ErrorReport{"split": slices.Repeat([]stats.ErrorReport{{Text: strings.Repeat("x", 2<<10)}}, c.errors)},
			Executors: slices.Repeat([]Executor{
				{Tasks: graph.Range{First: 1, Last: 1}, Component: "split", Host: "node.example.test", Stats: map[int]stats.Task{1: task}},
			}, c.executors),
		}
		fake.conf[config.MaxFrameBytes.Name] = javaFrameBytes
		fake.start(t)
		reply := roundTrip(t, fake.socket(t), message(callMessage, "getTopologyInfo", record(1, str("wc-1"))))
		if len(reply) > javaFrameBytes || !strings.Contains(reply, c.has) || strings.Contains(reply, c.lacks) {
			t.Errorf("%d executors, %d errors: the reply of %d bytes should have %q and lack %q", c.executors, c.errors, len(reply), c.has, c.lacks)
		}
		own, err := dial(t, fake.conf).TopologyInfoByName(t.Context(), "wc")
		must(t, err)
		if len(own.Errors["split"]) != c.errors || len(own.Executors[c.executors-1].Stats) != 1 {
			t.Errorf("%d executors: Gale's own client did not get everything", c.executors)
		}
	}
}
