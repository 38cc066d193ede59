package topology

import (
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/resource"
)

// Resources are what one executor of a component, or one task of a stream's operator, needs of the node that it runs on.
// Nimbus places it only on a node that has that much left. For an amount that is left at 0, the topology's default holds.
type Resources struct {
	// CPU is processor time, where 100 is one core.
	CPU float64
	// MemoryMB is memory on the worker's heap, which is what Go code uses.
	MemoryMB float64
	// OffHeapMB is memory beside the heap, such as a child process uses.
	OffHeapMB float64
	// Named has amounts of whatever else nodes offer in supervisor.resources.map, such as "gpu.count".
	Named map[string]float64
}

// Needs asks for resources for each of the spout's executors. It sets topology.component.resources.map, so a later call
// replaces an earlier one.
func (d *SpoutDeclarer) Needs(r Resources) *SpoutDeclarer {
	return d.Set(config.ComponentResources.Name, r.byName())
}

// Needs asks for resources for each of the bolt's executors. It sets topology.component.resources.map, so a later call
// replaces an earlier one.
func (d *BoltDeclarer) Needs(r Resources) *BoltDeclarer {
	return d.Set(config.ComponentResources.Name, r.byName())
}

func (r Resources) byName() map[string]float64 {
	return resource.NewRequest(r.CPU, r.MemoryMB, r.OffHeapMB, r.Named)
}
