package nimbus

import (
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/thriftapi"
)

func TestWhoseTasksARebalanceSets(t *testing.T) {
	topology := &graph.Topology{Components: []graph.Component{
		{ID: "positioned", Spout: true, Parallelism: 2, States: []graph.State{{Name: "at", Kind: graph.TableState}}},
		{ID: "bolt", Parallelism: 2},
		{ID: "ordinary", Spout: true, Parallelism: 2},
		{ID: "sized", Parallelism: 2, Config: config.Config{config.Tasks.Name: 2}},
		{ID: "picked", Parallelism: 2, Inputs: []graph.Input{{Grouping: graph.Direct}}},
	}}
	next, err := rescaled(topology, nil, thriftapi.Rebalancing{Executors: map[string]int{"positioned": 1, "bolt": 5, "ordinary": 1, "sized": 1, "picked": 1}})
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]int{"positioned": 1, "bolt": 5, "ordinary": 2, "sized": 2, "picked": 2} {
		if got := next.Tasks(nil)[id].Len(); got != want {
			t.Errorf("%s has %d tasks; want %d", id, got, want)
		}
	}
	for id, reason := range map[string]string{"ordinary": "keeps no position", "sized": "given a number of tasks", "picked": "direct grouping"} {
		if _, err := rescaled(topology, nil, thriftapi.Rebalancing{Executors: map[string]int{id: 3}}); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("more tasks for %s gave %v", id, err)
		}
	}
	topology.Components[0].States = nil
	if next, err := rescaled(topology, nil, thriftapi.Rebalancing{Executors: map[string]int{"bolt": 5}}); next != nil || err != nil {
		t.Errorf("a tracked topology gave %+v, %v", next, err)
	}
	next, err = rescaled(topology, nil, thriftapi.Rebalancing{Tasks: map[string]int{"bolt": 5, "sized": 2}})
	if err != nil || next.Tasks(nil)["bolt"].Len() != 5 {
		t.Errorf("asking a tracked topology for tasks gave %+v, %v", next, err)
	}
	for id, reason := range map[string]string{"ordinary": "keeps no position", "sized": "given a number of tasks", "bolt": "parallelism is 4"} {
		_, err := rescaled(topology, config.Config{config.MaxTaskParallelism.Name: 4}, thriftapi.Rebalancing{Tasks: map[string]int{id: 5}})
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("five tasks for %s gave %v", id, err)
		}
	}
}
