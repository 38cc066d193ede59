package multilang

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
)

// Setup is what the handshake tells a child about its place in the topology.
type Setup struct {
	Task   int
	Graph  *graph.Topology
	Layout *flow.Layout
	// Node is the configuration of the machine.
	Node config.Config
}

type object = map[string]any

func (s Setup) encode(pidDir string) ([]byte, error) {
	own := s.Layout.ComponentOf(s.Task)
	component := s.Graph.Component(own.ID)
	tasks := map[int]string{}
	for _, c := range s.Layout.Components {
		for task := range c.Tasks.All() {
			tasks[task] = c.ID
		}
	}
	streams := []string{}
	for _, stream := range own.Streams {
		streams = append(streams, stream.ID)
	}
	targets, sources, sourceFields := map[string]object{}, map[string]object{}, object{}
	for _, c := range s.Graph.Components {
		for _, input := range c.Inputs {
			if input.Source == own.ID {
				put(targets, input.Stream, c.ID, describeGrouping(input))
			}
		}
	}
	for _, input := range component.Inputs {
		put(sources, input.Source, input.Stream, describeGrouping(input))
		sourceFields[input.Source] = inputFieldsByStream(s.Graph.Component(input.Source))
	}
	greeting, err := json.Marshal(object{"conf": config.ForChild(s.Node, own.Config), "pidDir": pidDir, "context": object{
		"taskid": s.Task, "componentid": own.ID, "task->component": tasks,
		"streams": streams, "stream->outputfields": fieldsByStream(component), "stream->target->grouping": targets,
		"source->stream->grouping": sources, "source->stream->fields": sourceFields,
	}})
	if err != nil {
		return nil, fmt.Errorf("could not be given its configuration (%w)", err)
	}
	return append(greeting, terminator...), nil
}

func put(objects map[string]object, outer, inner string, v any) {
	if objects[outer] == nil {
		objects[outer] = object{}
	}
	objects[outer][inner] = v
}

func fieldsByStream(c *graph.Component) object {
	fields := object{}
	for _, stream := range c.Streams {
		fields[stream.ID] = append([]string{}, stream.Fields...)
	}
	return fields
}

// inputFieldsByStream spells DRPC's field with an underscore. Pystorm makes a named tuple of each input's fields, and
// exits if one is not a name in Python.
func inputFieldsByStream(source *graph.Component) object {
	byStream := object{}
	for _, stream := range source.Streams {
		fields := append([]string{}, stream.Fields...)
		if i := slices.Index(fields, program.ReturnInfoField); i >= 0 {
			fields[i] = "return_info"
		}
		byStream[stream.ID] = fields
	}
	return byStream
}

// describeGrouping uses Storm's terms, in which a global grouping is one by no fields.
func describeGrouping(input graph.Input) object {
	switch input.Grouping {
	case graph.Fields, graph.Global:
		return object{"type": "FIELDS", "fields": append([]string{}, input.Fields...)}
	case graph.PartialKey, graph.Custom:
		return object{"type": "CUSTOM_OBJECT"}
	default:
		return object{"type": strings.ToUpper(strings.ReplaceAll(string(input.Grouping), "-", "_"))}
	}
}
