package topology

import (
	"maps"

	"github.com/galestream/gale/internal/config"
)

// CPU asks for so much processor time for each executor, where 100 is one core: topology.component.cpu.pcore.percent.
// Nimbus places an executor only on a node that has what it asks for.
func (d *SpoutDeclarer) CPU(percent float64) *SpoutDeclarer {
	return d.Set(config.ComponentCPU.Name, percent)
}

// Memory asks for so many MB of a worker's heap for each executor: topology.component.resources.onheap.memory.mb.
func (d *SpoutDeclarer) Memory(mb float64) *SpoutDeclarer { return d.Set(config.OnHeapMB.Name, mb) }

// OffHeapMemory asks for so many MB beside the heap for each executor, such as a child process needs:
// topology.component.resources.offheap.memory.mb.
func (d *SpoutDeclarer) OffHeapMemory(mb float64) *SpoutDeclarer {
	return d.Set(config.OffHeapMB.Name, mb)
}

// Resource asks, for each executor, for an amount of what nodes offer under a name in supervisor.resources.map, such as
// "gpu.count". It adds to topology.component.resources.map.
func (d *SpoutDeclarer) Resource(name string, amount float64) *SpoutDeclarer {
	return d.Set(config.ComponentResources.Name, withResource(d.c.Config, name, amount))
}

// CPU is [SpoutDeclarer.CPU] for a bolt.
func (d *BoltDeclarer) CPU(percent float64) *BoltDeclarer {
	return d.Set(config.ComponentCPU.Name, percent)
}

// Memory is [SpoutDeclarer.Memory] for a bolt.
func (d *BoltDeclarer) Memory(mb float64) *BoltDeclarer { return d.Set(config.OnHeapMB.Name, mb) }

// OffHeapMemory is [SpoutDeclarer.OffHeapMemory] for a bolt.
func (d *BoltDeclarer) OffHeapMemory(mb float64) *BoltDeclarer {
	return d.Set(config.OffHeapMB.Name, mb)
}

// Resource is [SpoutDeclarer.Resource] for a bolt.
func (d *BoltDeclarer) Resource(name string, amount float64) *BoltDeclarer {
	return d.Set(config.ComponentResources.Name, withResource(d.c.Config, name, amount))
}

// withResource returns the map of resources in conf with one more. A map that is invalid is returned as it is, so that
// the submit names it.
func withResource(conf config.Config, name string, amount float64) any {
	earlier, isValid := config.ComponentResources.Lookup(conf)
	if given := conf[config.ComponentResources.Name]; given != nil && !isValid {
		return given
	}
	named := map[string]float64{}
	maps.Copy(named, earlier)
	named[name] = amount
	return named
}
