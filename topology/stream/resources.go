package stream

import (
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/resource"
)

// Resources are what one task of an operator asks of the node that it runs on. What is left at 0 is not asked for.
type Resources struct {
	// CPU is 100 for each core.
	CPU float64
	// MemoryMB is on the worker's heap, and OffHeapMB beside it.
	MemoryMB, OffHeapMB float64
	// Named has amounts of what nodes offer in supervisor.resources.map, such as "gpu.count".
	Named map[string]float64
}

// Needs asks for resources for each task of the operator that makes s. Operators that run in one task ask for their
// sum. It returns s.
func (s *Stream[T]) Needs(r Resources) *Stream[T] {
	s.node.setNeeds(r)
	return s
}

// Needs asks for resources for each of its tasks.
func (e *End) Needs(r Resources) *End {
	e.node.setNeeds(r)
	return e
}

func (n *node) setNeeds(r Resources) {
	n.needs = resource.AsRequest(r.Named)
	for name, amount := range (resource.Map{resource.CPU: r.CPU, resource.OnHeap: r.MemoryMB, resource.OffHeap: r.OffHeapMB}) {
		if amount != 0 {
			n.needs[name] = amount
		}
	}
	if _, err := config.NormalizeValue(config.ComponentResources.Name, n.needs); err != nil {
		n.problem("needs resources that cannot be: %v", err)
	}
}

// needs adds up those of c's operators.
func (c *component) needs() resource.Map {
	sum := resource.Map{}
	for _, n := range append([]*node{c.head}, c.fused...) {
		for name, amount := range n.needs {
			sum[name] += amount
		}
	}
	return sum
}
