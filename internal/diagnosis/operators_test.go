package diagnosis

import (
	"slices"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

func TestOperatorsHaveTheirOwnFiguresAndCountNoRecordTwice(t *testing.T) {
	source := graph.Component{ID: "in", Spout: true, Config: config.Config{config.Operators.Name: []any{"in", "valid"}}}
	reading := Reading{Component: "in", Stats: stats.Task{Outputs: []stats.Output{
		{Stream: "in", Emitted: 10}, {Stream: "to count", Emitted: 2}, {Stream: "valid", Emitted: 7},
	}}}
	view := Of(&graph.Topology{Components: []graph.Component{source}}, []Reading{reading, reading}, Surroundings{})
	if got, want := view.Components[0].Operators, []Operator{{Name: "in", Total: 20}, {Name: "valid", Total: 14}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if view.Total.Emitted != 20 || view.Components[0].Total.Emitted != 20 {
		t.Errorf("the topology has emitted %v, and its source %v, want 20", view.Total.Emitted, view.Components[0].Total.Emitted)
	}
}
