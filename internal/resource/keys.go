package resource

import (
	"maps"
	"slices"

	"github.com/galestream/gale/internal/config"
)

// shortNames has the short name for each of Storm's keys, which may also stand as names inside a map of resources.
var shortNames = map[string]string{
	config.ComponentCPU.Name: CPU, config.OnHeapMB.Name: OnHeap, config.OffHeapMB.Name: OffHeap,
	config.CPUCapacity.Name: CPU, config.MemoryCapacityMB.Name: Memory,
}

// Shortened returns amounts under their short names. Of two names for one resource, the key's counts.
func Shortened(amounts map[string]float64) Map {
	short := Map{}
	for name, amount := range amounts {
		if shortNames[name] == "" {
			short[name] = amount
		}
	}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if shortNames[name] != "" {
			short[shortNames[name]] = amounts[name]
		}
	}
	return short
}

// Requested returns what one executor asks for. A later layer, such as a component's, overrides an earlier one, and
// within a layer the map overrides the single keys.
func Requested(layers ...config.Config) Map {
	requested := Map{}
	for _, layer := range layers {
		own := read(layer, config.ComponentResources, config.ComponentCPU, config.OnHeapMB, config.OffHeapMB)
		maps.Copy(requested, AsRequest(own))
	}
	return requested
}

// AsRequest returns amounts under the short names of a request, in which plain memory is on the heap.
func AsRequest(amounts map[string]float64) Map {
	request := Shortened(amounts)
	if memory, isSet := request[Memory]; isSet {
		request[OnHeap] = memory
		delete(request, Memory)
	}
	return request
}

// NewRequest returns a request for the named amounts, and for those of the other three that are not 0.
func NewRequest(cpu, onHeapMB, offHeapMB float64, named map[string]float64) Map {
	request := AsRequest(named)
	for name, amount := range (Map{CPU: cpu, OnHeap: onHeapMB, OffHeap: offHeapMB}) {
		if amount != 0 {
			request[name] = amount
		}
	}
	return request
}

// Declared returns what a supervisor's configuration says that it offers.
func Declared(conf config.Config) Map {
	return read(conf, config.SupervisorResources, config.CPUCapacity, config.MemoryCapacityMB)
}

func read(conf config.Config, whole config.Key[map[string]float64], singles ...config.Key[float64]) Map {
	found := Map{}
	for _, key := range singles {
		if amount, isSet := key.Lookup(conf); isSet {
			found[shortNames[key.Name]] = amount
		}
	}
	maps.Copy(found, Shortened(whole.Get(conf)))
	return found
}
