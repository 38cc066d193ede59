package stream_test

import (
	"maps"
	"testing"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

func TestOperatorsInOneTaskAskForTheirSum(t *testing.T) {
	plan, err := (*program.Bound)(define(func(b *topology.Builder) {
		words := fed[string](b, "in").Needs(topology.Resources{CPU: 10, MemoryMB: 32})
		mapped := stream.Map(words, same[string]).Needs(topology.Resources{CPU: 90, Named: map[string]float64{"gpu.count": 1}})
		asText(stream.Count(stream.KeyBy(mapped, same[string]), "count", stream.Running()).Needs(topology.Resources{MemoryMB: 512}), "out")
		b.BasicBolt("plain", topology.Func(nil)).ShuffleGrouping("tuples").Needs(topology.Resources{CPU: 5, OffHeapMB: 64})
		fed[string](b, "other").ToTuples("tuples", func(word string) []any { return []any{word} }, "word")
	})).Plan()
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]resource.Map{
		"in":    {resource.CPU: 100, resource.OnHeap: 32, "gpu.count": 1},
		"count": {resource.OnHeap: 512},
		"plain": {resource.CPU: 5, resource.OffHeap: 64},
	} {
		if got := resource.Requested(plan.Graph.Component(id).Config); !maps.Equal(got, want) {
			t.Errorf("%s asks for %v, want %v", id, got, want)
		}
	}
}
