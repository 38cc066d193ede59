package graph

import (
	"encoding/json"
	"slices"
)

// A State is one named piece of a component's state.
type State struct {
	Name string    `json:"name"`
	Kind StateKind `json:"kind"`
	// Schema describes the stored type, for package schema.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Upgrades are the schemas of the earlier types that the program can convert.
	Upgrades []json.RawMessage `json:"upgrades,omitempty"`
}

// A StateKind says what a [State] keeps.
type StateKind string

// The kinds of state. All but a table are kept for each key.
const (
	ValueState      StateKind = "value"
	ListState       StateKind = "list"
	MapState        StateKind = "map"
	ClockTimerState StateKind = "clock-timer"
	EventTimerState StateKind = "event-timer"
	TableState      StateKind = "table"
)

// IsKeyed reports whether state of this kind is kept for each key.
func (k StateKind) IsKeyed() bool { return k != TableState }

// HasState reports whether c keeps any state. A spout that does is positioned: its place in its source is in the checkpoint.
func (c *Component) HasState() bool { return len(c.States) > 0 }

// Checkpointed reports whether t recovers from checkpoints, and not by tracking trees.
func (t *Topology) Checkpointed() bool {
	return t.Checkpoints || slices.ContainsFunc(t.Components, func(c Component) bool { return c.HasState() })
}

// FailureFields are those of the stream that [Component.FailuresTo] names.
var FailureFields = []string{"error", "source", "stream", "values"}
