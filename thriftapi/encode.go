package thriftapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// The format's version grows when an older nimbus or worker would misread a topology. A topology is written in the
// lowest one that can express it.
const (
	trackedFormat      = 1
	checkpointedFormat = 2
	formatVersion      = checkpointedFormat
)

// The class names that stand for Go code.
const (
	goClassPrefix   = "gale:"
	componentClass  = goClassPrefix + "component"
	customClass     = goClassPrefix + "custom"
	partialKeyClass = goClassPrefix + "partial-key"
)

// encodeTopology refuses only what the wire cannot express, such as two bolts with one id.
func encodeTopology(t *graph.Topology) (*wire.StormTopology, error) {
	encoded := &wire.StormTopology{
		Spouts:         map[string]*wire.SpoutSpec{},
		Bolts:          map[string]*wire.Bolt{},
		FormatVersion:  new(int32(trackedFormat)),
		Checkpoints:    optional(t.Checkpoints),
		Definition:     optional(t.Definition),
		JSONParameters: optional(string(t.Parameters)),
	}
	if t.Checkpointed() {
		encoded.FormatVersion = new(int32(checkpointedFormat))
	}
	var problems []error
	for _, c := range t.Components {
		if encoded.Spouts[c.ID] != nil || encoded.Bolts[c.ID] != nil {
			problems = append(problems, fmt.Errorf("two components have the id %q: rename one", c.ID))
		}
		object, objectErr := encodeObject(c.Code)
		common, commonProblems := encodeCommon(c)
		problems = append(problems, inComponent(c.ID, append(commonProblems, objectErr))...)
		if c.Spout {
			encoded.Spouts[c.ID] = &wire.SpoutSpec{SpoutObject: object, Common: common}
		} else {
			encoded.Bolts[c.ID] = &wire.Bolt{BoltObject: object, Common: common}
		}
	}
	return encoded, invalid(problems...)
}

// inComponent names the component in each of its problems, and drops the nil ones.
func inComponent(id string, problems []error) []error {
	var named []error
	for _, problem := range problems {
		if problem != nil {
			named = append(named, fmt.Errorf("component %q: %w", id, problem))
		}
	}
	return named
}

func encodeObject(code graph.Code) (*wire.ComponentObject, error) {
	switch code.Language {
	case graph.Go:
		return &wire.ComponentObject{JavaObject: goObject(componentClass, nil)}, nil
	case graph.Shell:
		return &wire.ComponentObject{Shell: &wire.ShellComponent{ExecutionCommand: code.Command, Script: code.Script}}, nil
	case graph.LogInfo, graph.DRPCSpout, graph.ReturnResults:
		return &wire.ComponentObject{JavaObject: goObject(code.Language.Class(), nil)}, nil
	case graph.JVM:
		return &wire.ComponentObject{SerializedJava: []byte{}}, nil
	}
	return nil, fmt.Errorf("unknown language %q", code.Language)
}

func encodeCommon(c graph.Component) (*wire.ComponentCommon, []error) {
	common := &wire.ComponentCommon{
		Inputs:          map[*wire.GlobalStreamId]*wire.Grouping{},
		Streams:         map[string]*wire.StreamInfo{},
		ParallelismHint: new(clamp32(c.Parallelism)),
		FailuresTo:      optional(c.FailuresTo),
	}
	var problems []error
	if c.HasState() {
		text, err := json.Marshal(c.States)
		if err != nil {
			problems = append(problems, fmt.Errorf("the schemas of its states must be JSON: %w", err))
		}
		common.JSONStates = new(string(text))
	}
	if len(c.Config) > 0 {
		text, err := json.Marshal(c.Config)
		if err != nil {
			problems = append(problems, fmt.Errorf("its configuration must be JSON: %w", err))
		}
		common.JSONConf = new(string(text))
	}
	for _, stream := range c.Streams {
		if common.Streams[stream.ID] != nil {
			problems = append(problems, fmt.Errorf("stream %q is declared twice", stream.ID))
		}
		common.Streams[stream.ID] = &wire.StreamInfo{OutputFields: stream.Fields, Direct: stream.Direct}
	}
	for _, input := range c.Inputs {
		grouping, err := encodeGrouping(input)
		problems = append(problems, inInput(input, err))
		common.Inputs[&wire.GlobalStreamId{ComponentId: input.Source, StreamId: input.Stream}] = grouping
	}
	return common, problems
}

func inInput(input graph.Input, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("input from stream %q of %q: %w", input.Stream, input.Source, err)
}

func encodeGrouping(input graph.Input) (*wire.Grouping, error) {
	set := new(wire.NullStruct)
	switch input.Grouping {
	case graph.Fields:
		if len(input.Fields) == 0 { // which would be read as global
			return nil, errors.New("a fields grouping needs at least one field")
		}
		return &wire.Grouping{Fields: input.Fields}, nil
	case graph.Global:
		return &wire.Grouping{Fields: []string{}}, nil
	case graph.Shuffle:
		return &wire.Grouping{Shuffle: set}, nil
	case graph.All:
		return &wire.Grouping{All: set}, nil
	case graph.None:
		return &wire.Grouping{None: set}, nil
	case graph.Direct:
		return &wire.Grouping{Direct: set}, nil
	case graph.LocalOrShuffle:
		return &wire.Grouping{LocalOrShuffle: set}, nil
	case graph.PartialKey:
		return &wire.Grouping{CustomObject: goObject(partialKeyClass, input.Fields)}, nil
	case graph.Custom:
		return &wire.Grouping{CustomObject: goObject(customClass, input.Fields)}, nil
	case graph.CustomJVM:
		return &wire.Grouping{CustomSerialized: []byte{}}, nil
	}
	return nil, fmt.Errorf("unknown grouping %q", input.Grouping)
}

func goObject(class string, arguments []string) *wire.JavaObject {
	return &wire.JavaObject{
		FullClassName: class,
		ArgsList:      convert(arguments, func(s string) *wire.JavaObjectArg { return &wire.JavaObjectArg{StringArg: &s} }),
	}
}

// optional leaves a field unset in place of an empty string.
func optional[T comparable](s T) *T {
	if s == *new(T) {
		return nil
	}
	return &s
}

func clamp32[T int | int64](n T) int32 {
	return int32(min(max(n, math.MinInt32), math.MaxInt32))
}

func convert[From, To any](items []From, one func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, one(item))
	}
	return converted
}
