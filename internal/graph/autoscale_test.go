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
