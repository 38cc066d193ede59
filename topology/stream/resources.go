package stream

import (
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/topology"
)

// Needs asks for resources for each task of the operator that makes s. Operators that run in one task ask for their
// sum. It returns s.
func (s *Stream[T]) Needs(r topology.Resources) *Stream[T] {
	s.node.setNeeds(r)
	return s
}

// Needs asks for resources for each task of the operator. It returns e.
func (e *End) Needs(r topology.Resources) *End {
	e.node.setNeeds(r)
	return e
}

func (n *node) setNeeds(r topology.Resources) {
	n.needs = resource.NewRequest(r.CPU, r.MemoryMB, r.OffHeapMB, r.Named)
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
