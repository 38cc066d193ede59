package graph

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/config"
)

// HasKeyedState reports whether c keeps state for each key.
func (c *Component) HasKeyedState() bool {
	return slices.ContainsFunc(c.States, func(s State) bool { return s.Kind.IsKeyed() })
}

// KeyFields is the number of fields in the key of a valid bolt with keyed state. Behind global groupings it is 0.
func (c *Component) KeyFields() int {
	for _, in := range c.Inputs {
		if in.Grouping == Fields {
			return len(in.Fields)
		}
	}
	return 0
}

// checkCheckpoints applies the rules of checkpointed topologies, and keeps their features out of tracked ones.
func (v *validator) checkCheckpoints(t *Topology, components []Component) {
	if !t.Checkpointed() {
		for _, c := range components {
			if c.FailuresTo != "" {
				v.problem("%s has FailuresTo, which needs a checkpointed topology: call Checkpoints on the builder, or remove it", describe(c))
			}
		}
		return
	}
	v.checkNoCycles(t, components)
	v.checkCallsStandApart(t, components)
	for _, c := range components {
		v.checkStates(c)
		v.checkFailuresTo(c)
		v.checkNeedsNoTrees(c)
		if !c.Spout && c.HasKeyedState() && config.TaskKeys.Get(c.Config) == "" {
			v.checkKey(c)
		}
	}
}

func (v *validator) checkNoCycles(t *Topology, components []Component) {
	paths := t.Paths()
	reported := map[int]bool{}
	for _, c := range components {
		cycle := paths.Cycle[c.ID]
		if cycle == 0 || reported[cycle] {
			continue
		}
		reported[cycle] = true
		v.problem("%s is on a cycle, which a checkpoint cannot pass, and state and windows need checkpoints: remove the input that leads back, or close the loop through a queue such as Kafka", describe(c))
	}
}

func (v *validator) checkStates(c Component) {
	who := describe(c)
	if c.HasState() && c.Code.Language != Go {
		v.problem("%s keeps state, which only a Go component can: keep it in a Go bolt that follows", who)
	}
	seen := map[string]bool{}
	for _, s := range c.States {
		if flaw := textFlaw(s.Name, maxIDBytes); flaw != "" {
			v.problem("%s: the name of state %.80q %s", who, s.Name, flaw)
		}
		if strings.HasPrefix(s.Name, "__") {
			v.problem("%s keeps state %.80q: names that start with __ are reserved, so rename it", who, s.Name)
		}
		if seen[s.Name] {
			v.problem("%s keeps two states called %.80q: rename one", who, s.Name)
		}
		seen[s.Name] = true
		v.checkState(c, s)
	}
}

func (v *validator) checkState(c Component, s State) {
	switch s.Kind {
	case TableState:
	case ValueState, ListState, MapState, ClockTimerState, EventTimerState:
		if c.Spout {
			v.problem("%s keeps the %s %.80q, but a spout has no keys: use a state.Table", describe(c), s.Kind, s.Name)
		}
	default:
		v.problem("%s keeps state %.80q of the unknown kind %.80q: rebuild the bundle with the cluster's Gale", describe(c), s.Name, s.Kind)
	}
	if len(s.Schema) > 0 && !json.Valid(s.Schema) {
		v.problem("%s: the schema of state %.80q is not JSON", describe(c), s.Name)
	}
}

func (v *validator) checkFailuresTo(c Component) {
	if c.FailuresTo == "" {
		return
	}
	stream := c.Stream(c.FailuresTo)
	switch {
	case c.Spout:
		v.problem("%s has FailuresTo, which only a bolt may have", describe(c))
	case stream == nil || stream.Direct || !slices.Equal(stream.Fields, FailureFields):
		v.problem("%s sends its failures to stream %.80q, which must be a plain stream with the fields %q", describe(c), c.FailuresTo, FailureFields)
	}
}

// checkNeedsNoTrees refuses the components that recover by having their tuples replayed one by one.
func (v *validator) checkNeedsNoTrees(c Component) {
	if config.NeedsTracking.Get(c.Config) {
		v.problem("%s needs tracking, as a transactional spout does, and a topology with state, windows or checkpoints has none: put it in a topology of its own", describe(c))
	}
}

// checkKey makes sure that all tuples of one key reach the one task that has the key's state.
func (v *validator) checkKey(c Component) {
	who := describe(c)
	var first *Input
	for _, in := range c.Inputs {
		switch {
		case in.Grouping == All: // its tuples have no key, and may feed tables
		case in.Grouping != Fields && in.Grouping != Global:
			v.problem("%s keeps state for each key, but reads stream %.80q of %.80q by %s grouping: use FieldsGrouping, or GlobalGrouping for one key",
				who, in.Stream, in.Source, in.Grouping)
			return
		case first == nil:
			first = &in
		case len(in.Fields) != len(first.Fields):
			v.problem("%s keeps state for each key, but its key has %d fields from %.80q and %d from %.80q: group every input by as many fields",
				who, len(first.Fields), first.Source, len(in.Fields), in.Source)
		}
	}
	if first == nil {
		v.problem("%s keeps state for each key, but no input gives it a key: add a FieldsGrouping or a GlobalGrouping, or use a state.Table", who)
	}
}
