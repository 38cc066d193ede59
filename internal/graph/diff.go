package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Diff names each way in which the components, streams, groupings and states that a worker built differ from those submitted.
func Diff(submitted, built *Topology) error {
	was, is := submitted.facts(), built.facts()
	var differences []error
	for _, fact := range slices.Sorted(maps.Keys(was)) {
		if !is[fact] {
			differences = append(differences, fmt.Errorf("only as submitted: %s", fact))
		}
	}
	for _, fact := range slices.Sorted(maps.Keys(is)) {
		if !was[fact] {
			differences = append(differences, fmt.Errorf("only in the worker: %s", fact))
		}
	}
	return errors.Join(differences...)
}

func (t *Topology) facts() map[string]bool {
	facts := map[string]bool{}
	if t.Checkpointed() {
		facts["the topology is checkpointed"] = true
	}
	for _, c := range t.Components {
		name := fmt.Sprintf("bolt %q", c.ID)
		if c.Spout {
			name = fmt.Sprintf("spout %q", c.ID)
		}
		facts[name] = true
		for _, s := range c.States {
			facts[fmt.Sprintf("%s keeps the %s %q with schema %s", name, s.Kind, s.Name, canonical(s.Schema))] = true
		}
		if c.FailuresTo != "" {
			facts[fmt.Sprintf("%s sends its failures to stream %q", name, c.FailuresTo)] = true
		}
		for _, stream := range c.Streams {
			kind := "stream"
			if stream.Direct {
				kind = "direct stream"
			}
			facts[fmt.Sprintf("%s emits %s %q with fields %q", name, kind, stream.ID, stream.Fields)] = true
		}
		for _, input := range c.Inputs {
			fact := fmt.Sprintf("%s reads stream %q of %q by %s grouping", name, input.Stream, input.Source, input.Grouping)
			if len(input.Fields) > 0 {
				fact += fmt.Sprintf(" on %q", input.Fields)
			}
			facts[fact] = true
		}
	}
	return facts
}
