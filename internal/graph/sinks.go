package graph

import "slices"

// The states in which a sink keeps its rows until they are written.
const (
	SinkBatches = "sink.batches"
	SinkRows    = "sink.rows"
	SinkEra     = "sink.era"
)

// IsSinkState reports whether a state of that name holds only rows that wait to be written. With none waiting, nothing is
// lost when it goes.
func IsSinkState(name string) bool { return name == SinkBatches || name == SinkRows || name == SinkEra }

// WithoutSinkStates returns the others of a component's states.
func WithoutSinkStates(states []State) []State {
	return slices.DeleteFunc(slices.Clone(states), func(s State) bool { return IsSinkState(s.Name) })
}

// Sinks returns the ids of the components that are sinks.
func (t *Topology) Sinks() (ids []string) {
	for _, c := range t.Components {
		if slices.ContainsFunc(c.States, func(s State) bool { return s.Name == SinkBatches }) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}
