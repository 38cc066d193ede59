package window

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/galestream/gale/topology"
)

// This file holds what a window declares and checks before it is submitted.

// longestTick is how late a window by processing time can fire, if no tuple comes.
const longestTick = 100 * time.Millisecond

// The settings of a window's bolt. A submit is refused if what it holds does not fit the timeout or the pending limit.
const (
	tickKey        = "topology.tick.tuple.freq.secs"
	holdsForKey    = "gale.component.holds.secs"
	holdsTuplesKey = "gale.component.holds.tuples"
)

func (b *bolt[A]) Outputs() (streams []topology.Stream) {
	if len(b.fields) > 0 {
		streams = topology.Fields(b.fields...)
	}
	if id := b.spec.late.stream; id != "" {
		streams = append(streams, topology.Stream{ID: id, Fields: []string{"source", "time", "values"}})
	}
	return streams
}

func (b *bolt[A]) Config() topology.Config {
	s, tick := b.spec, longestTick
	if s.onClock() {
		tick = min(tick, time.Duration(max(1, s.slide/4))*time.Millisecond)
	}
	conf := topology.Config{tickKey: tick.Seconds()}
	switch {
	case !s.counted:
		conf[holdsForKey] = float64(s.length+s.slide) / 1000
	case len(s.key) > 0 && s.length > 1:
		conf[holdsTuplesKey] = math.MaxInt32
	default:
		conf[holdsTuplesKey] = min(s.length, math.MaxInt32-1)
	}
	return conf
}

func (b *bolt[A]) Check(self topology.Node, graph map[string]topology.Node) []string {
	problems := slices.Concat(b.spec.problems, b.checkSides(self))
	if b.spec.length == 0 && len(problems) == 0 {
		return []string{"needs a window: start with window.Tumbling, Sliding, TumblingCount or SlidingCount"}
	}
	spreads := map[string]bool{}
	for _, in := range self.Inputs {
		source := graph[in.Source]
		stream, isDeclared := source.Outputs[in.Stream]
		if !isDeclared {
			continue // validation says so
		}
		key, fields := b.keyOf(in), stream.Fields
		for _, field := range append(slices.Clone(key), b.spec.timeField) {
			if field != "" && !slices.Contains(fields, field) {
				problems = append(problems, fmt.Sprintf("reads the field %q, but those of %q are %q", field, in.Source, fields))
			}
		}
		if b.spec.timeField != "" && !source.SendsWatermarks {
			problems = append(problems, fmt.Sprintf("has a window by event time, but %q sends no watermarks: "+
				"give its spout a Watermark method, or a Kafka spout an EventTime", in.Source))
		}
		unknownField := slices.ContainsFunc(in.Key, func(field string) bool { return !slices.Contains(fields, field) })
		if len(key) > 0 && !unknownField { // validation names that
			spreads[spread(in, key)] = true
		}
	}
	if self.Tasks > 1 && !spreads[unknown] && (spreads[scattered] || len(spreads) > 1) {
		problems = append(problems, "has several tasks, and tuples with equal keys could reach different ones: "+
			"give each input a FieldsGrouping on its key")
	}
	return problems
}

func (b *bolt[A]) keyOf(in topology.Input) []string {
	for _, side := range b.sides {
		if side.is(in.Source, in.Stream) {
			return side.Key
		}
	}
	return b.spec.key
}

const (
	scattered = "scattered"
	unknown   = "unknown"
)

// spread describes how an input's keys are spread over tasks. Inputs with the same description agree.
func spread(in topology.Input, key []string) string {
	switch in.Grouping {
	case "all", "direct", "custom":
		return unknown
	case "global":
		return "first"
	case "fields":
		var places []int
		for _, field := range in.Key {
			places = append(places, slices.Index(key, field))
		}
		if !slices.Contains(places, -1) {
			return fmt.Sprint(places)
		}
	}
	return scattered
}

func (b *bolt[A]) checkSides(self topology.Node) (problems []string) {
	if b.sides == nil {
		return nil
	}
	left, right := b.sides[0], b.sides[1]
	if len(left.Key) == 0 || len(left.Key) != len(right.Key) {
		problems = append(problems, fmt.Sprintf("joins the key %q with %q, but they need the same number of fields, at least one", left.Key, right.Key))
	}
	if len(b.spec.key) > 0 {
		problems = append(problems, "is a join, whose sides have the keys: remove By")
	}
	for _, side := range b.sides {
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
