package window

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/topology"
)

// This file holds what a window declares and checks before it is submitted.

func (r *recipe) Outputs() (streams []topology.Stream) {
	if len(r.fields) > 0 {
		streams = topology.Fields(r.fields...)
	}
	if id := r.spec.Late.Stream; id != "" {
		streams = append(streams, topology.Stream{ID: id, Fields: []string{"source", "time", "values"}})
	}
	return streams
}

func (r *recipe) specProblems() []string {
	if len(r.spec.Problems) > 0 {
		return r.spec.Problems
	}
	problems := r.spec.Shape.Problems(r.canMerge)
	if len(problems) > 0 && len(r.spec.Shape.Problems(true)) == 0 {
		problems[0] += " (use window.Combine)"
	}
	return problems
}

func (r *recipe) Check(self topology.Node, graph map[string]topology.Node) []string {
	problems := slices.Concat(r.specProblems(), r.checkSides(self))
	areGroupingsValid := true
	for _, in := range self.Inputs {
		source := graph[in.Source]
		stream, isDeclared := source.Outputs[in.Stream]
		isUnknown := func(field string) bool { return !slices.Contains(stream.Fields, field) }
		if !isDeclared || slices.ContainsFunc(in.Key, isUnknown) {
			areGroupingsValid = false // validation says so
		}
		if !isDeclared {
			continue
		}
		for _, field := range append(slices.Clone(r.routedKey(in.Source, in.Stream)), r.spec.TimeField) {
			if field != "" && isUnknown(field) {
				problems = append(problems, fmt.Sprintf("reads the field %q, but those of %q are %q", field, in.Source, stream.Fields))
			}
		}
		if r.spec.TimeField != "" && !source.SendsWatermarks {
			problems = append(problems, fmt.Sprintf("has a window by event time, but %q sends no watermarks: "+
				"give its spout a Watermark method, or a Kafka spout an EventTime", in.Source))
		}
	}
	if self.Tasks > 1 && areGroupingsValid && r.scattersKeys(self.Inputs) {
		problems = append(problems, "has several tasks, and tuples with equal keys could reach different ones: "+
			"give each input a FieldsGrouping on its key")
	}
	return problems
}

func (r *recipe) checkSides(self topology.Node) (problems []string) {
	if r.sides == nil {
		return nil
	}
	left, right := r.sides[0], r.sides[1]
	if len(left.Key) == 0 || len(left.Key) != len(right.Key) {
		problems = append(problems, fmt.Sprintf("joins the key %q with %q, but they need the same number of fields, at least one", left.Key, right.Key))
	}
	if len(r.spec.Key) > 0 {
		problems = append(problems, "is a join, whose sides have the keys: remove By")
	}
	for _, side := range r.sides {
		if !slices.ContainsFunc(self.Inputs, func(in topology.Input) bool { return side.is(in.Source, in.Stream) }) {
			problems = append(problems, fmt.Sprintf("joins %q, but has no grouping on that stream", side.Source))
		}
	}
	for _, in := range self.Inputs {
		if !left.is(in.Source, in.Stream) && !right.is(in.Source, in.Stream) {
			problems = append(problems, fmt.Sprintf("reads stream %q of %q, which is neither side of its join", in.Stream, in.Source))
		}
	}
	return problems
}
