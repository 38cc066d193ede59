package transactional

import "github.com/galestream/gale/topology"

// Package galetest finds these methods on a spout's components, and so feeds a topology batches of its own. They are
// called before a component is opened, with a function that is given the streams of the real spout.

func (c *coordinator) SubstituteSource(source func([]topology.Stream) Source) {
	c.spout = source(c.spout.Outputs()).newSpout()
}

func (e *emitter) SubstituteSource(source func([]topology.Stream) Source) {
	e.spout = source(e.spout.Outputs()).newSpout()
}
