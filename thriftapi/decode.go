package thriftapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// decodeTopology returns the graph, or what is malformed in it. The wire keeps no order, so the spouts come first
// and then the bolts, and they, their streams and their inputs are sorted.
func decodeTopology(encoded *wire.StormTopology) (*graph.Topology, []error) {
	if encoded == nil {
		return nil, []error{errors.New("the call has no topology")}
	}
	if version := encoded.GetFormatVersion(); version > formatVersion {
		return nil, []error{fmt.Errorf("it has format version %d, and this Gale reads up to %d: "+
			"upgrade the cluster, or rebuild the bundle with the cluster's Gale", version, formatVersion)}
	}
	t := &graph.Topology{Definition: encoded.GetDefinition(), Checkpoints: encoded.GetCheckpoints()}
	var problems []error
	if parameters := encoded.GetJSONParameters(); parameters != "" {
		t.Parameters = json.RawMessage(parameters)
		if !json.Valid(t.Parameters) {
			problems = append(problems, errors.New("its parameters are not JSON"))
		}
	}
	add := func(c graph.Component, object *wire.ComponentObject, common *wire.ComponentCommon) {
		var err error
		c.Code, err = decodeObject(object)
		problems = append(problems, inComponent(c.ID, append(decodeCommon(&c, common), err))...)
		t.Components = append(t.Components, c)
	}
	for _, id := range slices.Sorted(maps.Keys(encoded.Spouts)) {
		add(graph.Component{ID: id, Spout: true}, encoded.Spouts[id].SpoutObject, encoded.Spouts[id].Common)
	}
	for _, id := range slices.Sorted(maps.Keys(encoded.Bolts)) {
		add(graph.Component{ID: id}, encoded.Bolts[id].BoltObject, encoded.Bolts[id].Common)
	}
	for _, id := range slices.Sorted(maps.Keys(encoded.StateSpouts)) {
		problems = append(problems, fmt.Errorf("component %q is a state spout, which Gale does not run: make it a spout", id))
	}
	return t, problems
}

func decodeObject(object *wire.ComponentObject) (graph.Code, error) {
	switch kinds := object.CountSetFieldsComponentObject(); {
	case kinds != 1:
		return graph.Code{}, fmt.Errorf("its object must be exactly one of shell, java_object and serialized_java, but is %d of them", kinds)
	case object.Shell != nil:
		return graph.Code{Language: graph.Shell, Command: object.Shell.ExecutionCommand, Script: object.Shell.Script}, nil
	case isGo(object.JavaObject):
		return graph.Code{Language: graph.Go}, nil
	case object.JavaObject != nil:
		return graph.Code{Language: graph.LanguageOf(object.JavaObject.FullClassName)}, nil
	}
	return graph.Code{Language: graph.JVM}, nil
}

func isGo(object *wire.JavaObject) bool {
	return object != nil && strings.HasPrefix(object.FullClassName, goClassPrefix)
}

// decodeCommon fills in c, and returns its problems, some of which may be nil.
func decodeCommon(c *graph.Component, common *wire.ComponentCommon) []error {
	c.Parallelism = 1
	if common.IsSetParallelismHint() {
		c.Parallelism = int(common.GetParallelismHint())
	}
	var err error
	c.Config, err = decodeConfig("json_conf", common.GetJSONConf())
	problems := []error{err}
	c.FailuresTo = common.GetFailuresTo()
	c.States, err = decodeStates(common.GetJSONStates())
	problems = append(problems, err)
	for _, id := range slices.Sorted(maps.Keys(common.Streams)) {
		info := common.Streams[id]
		c.Streams = append(c.Streams, graph.Stream{ID: id, Fields: append([]string(nil), info.OutputFields...), Direct: info.Direct})
	}
	for _, id := range slices.SortedFunc(maps.Keys(common.Inputs), compareStreams) {
		input := graph.Input{Source: id.ComponentId, Stream: id.StreamId}
		input.Grouping, input.Fields, err = decodeGrouping(common.Inputs[id])
		problems = append(problems, inInput(input, err))
		c.Inputs = append(c.Inputs, input)
	}
	return problems
}

func compareStreams(a, b *wire.GlobalStreamId) int {
	return cmp.Or(cmp.Compare(a.ComponentId, b.ComponentId), cmp.Compare(a.StreamId, b.StreamId))
}

func decodeConfig(field, text string) (config.Config, error) {
	var conf config.Config
	if text == "" {
		return conf, nil
	}
	if err := json.Unmarshal([]byte(text), &conf); err != nil {
		return nil, fmt.Errorf("%s must be a JSON object: %w", field, err)
	}
	return conf, nil
}

func decodeStates(text string) ([]graph.State, error) {
	if text == "" {
		return nil, nil
	}
	var states []graph.State
	if err := json.Unmarshal([]byte(text), &states); err != nil {
		return nil, fmt.Errorf("json_states must be a JSON list of states: %w", err)
	}
	return states, nil
}

func decodeGrouping(grouping *wire.Grouping) (graph.Grouping, []string, error) {
	switch kinds := grouping.CountSetFieldsGrouping(); {
	case kinds != 1:
		return "", nil, fmt.Errorf("it must have exactly one grouping, but has %d", kinds)
	case len(grouping.Fields) > 0:
		return graph.Fields, grouping.Fields, nil
	case grouping.IsSetFields():
		return graph.Global, nil, nil
	case grouping.IsSetShuffle():
		return graph.Shuffle, nil, nil
	case grouping.IsSetAll():
		return graph.All, nil, nil
	case grouping.IsSetNone():
		return graph.None, nil, nil
	case grouping.IsSetDirect():
		return graph.Direct, nil, nil
	case grouping.IsSetLocalOrShuffle():
		return graph.LocalOrShuffle, nil, nil
	case isGo(grouping.CustomObject):
		return decodeGoGrouping(grouping.CustomObject)
	}
	return graph.CustomJVM, nil, nil
}

func decodeGoGrouping(object *wire.JavaObject) (graph.Grouping, []string, error) {
	var fields []string
	for _, argument := range object.ArgsList {
		if argument.CountSetFieldsJavaObjectArg() != 1 || !argument.IsSetStringArg() {
			return "", nil, fmt.Errorf("the arguments of %q must be field names", object.FullClassName)
		}
		fields = append(fields, argument.GetStringArg())
	}
	switch object.FullClassName {
	case partialKeyClass:
		return graph.PartialKey, fields, nil
	case customClass:
		return graph.Custom, fields, nil
	}
	return "", nil, fmt.Errorf("unknown grouping %q: rebuild the bundle with the cluster's Gale", object.FullClassName)
}
