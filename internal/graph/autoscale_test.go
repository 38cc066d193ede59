package graph_test

import (
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

func TestBoundsThatCrossAreRefused(t *testing.T) {
	topology := &graph.Topology{Components: []graph.Component{{ID: "s", Spout: true, Parallelism: 1, Code: graph.Code{Language: graph.Go}}}}
	conf := config.Config{config.AutoscaleMinTasks.Name: 4, config.AutoscaleMaxTasks.Name: 4}
	if err := graph.Validate(topology, conf); err != nil {
		t.Fatal(err)
	}
	conf[config.AutoscaleMaxTasks.Name] = 3
	if err := graph.Validate(topology, conf); err == nil || !strings.Contains(err.Error(), "gale.autoscale.tasks.min 4, which is above") {
		t.Errorf("got %v", err)
	}
}

func TestADRPCSpoutNeedsNoPositionToBeAutoscaled(t *testing.T) {
	calls := graph.Component{ID: "calls", Spout: true, Config: config.Config{config.DRPCFunction.Name: "score"}}
	topology := &graph.Topology{Checkpoints: true, Components: []graph.Component{calls}}
	if doubts := graph.AutoscaleDoubts(topology, config.Config{config.Autoscale.Name: true}); len(doubts) > 0 {
		t.Errorf("doubts: %q", doubts)
	}
}
