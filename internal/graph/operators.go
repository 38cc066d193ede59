package graph

import (
	"slices"

	"github.com/galestream/gale/internal/config"
)

// Operators returns the names of the typed stream's operators that c runs, in order. Each is also one of its streams, which
// has the operator's figures and shows its records to a tap.
func (c *Component) Operators() []string { return config.Operators.Get(c.Config) }

// Running returns the first component that runs an operator, or nil.
func (t *Topology) Running(operator string) *Component {
	return find(t.Components, func(c Component) bool { return slices.Contains(c.Operators(), operator) })
}
