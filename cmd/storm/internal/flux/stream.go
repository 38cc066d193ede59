package flux

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/graph"
)

// A stream is Flux's word for a subscription.
type stream struct {
	graph.Input
	to string
	at node
}

var groupings = map[string]graph.Grouping{
	"SHUFFLE": graph.Shuffle, "FIELDS": graph.Fields, "ALL": graph.All, "GLOBAL": graph.Global, "NONE": graph.None,
	"DIRECT": graph.Direct, "LOCAL_OR_SHUFFLE": graph.LocalOrShuffle,
}

func readStream(at node) stream {
	members := at.members("a stream", "name", "from", "to", "grouping")
	s := stream{at: at, to: at.required(members, "to").text()}
	s.Source = at.required(members, "from").text()
	groupingAt := at.required(members, "grouping")
	if !groupingAt.present() {
		return s
	}
	grouping := groupingAt.members("a grouping", "type", "args", "streamId", "customClass")
	kind := strings.ToUpper(groupingAt.required(grouping, "type").text())
	s.Stream, s.Grouping = cmp.Or(grouping["streamId"].text(), graph.DefaultStream), groupings[kind]
	switch fields := grouping["args"].texts(); {
	case kind == "CUSTOM":
		groupingAt.refuse("the custom grouping %s needs a JVM: use a built-in one, or write the topology in Go", className(grouping["customClass"]))
	case kind != "" && s.Grouping == "":
		grouping["type"].expected("SHUFFLE, FIELDS, ALL, GLOBAL, NONE, DIRECT or LOCAL_OR_SHUFFLE")
	case s.Grouping == graph.Fields:
		s.Fields = fields
	case len(fields) > 0:
		groupingAt.warn("only a FIELDS grouping has args, so these are ignored")
	}
	return s
}

// connect gives the bolts their inputs.
func (d *document) connect() *graph.Topology {
	for _, s := range d.streams {
		switch from, to := d.indexOf(s.Source), d.indexOf(s.to); {
		case from < 0:
			s.at.refuse("the stream is from %q, but no spout or bolt has that id: the ids are %s", s.Source, d.ids())
		case to < 0 || d.components[to].Spout:
			s.at.refuse("the stream is to %q, but no bolt has that id: the ids are %s", s.to, d.ids())
		default:
			checkResults(s, d.components[from], d.components[to])
			d.components[to].subscribe(s)
		}
	}
	t := new(graph.Topology)
	for _, c := range d.components {
		if c.Spout || len(c.Inputs) > 0 {
			t.Components = append(t.Components, c.Component)
		} else {
			c.at.warn("no stream goes to bolt %q, so it is left out, as in Storm", c.ID)
		}
		// Flux cannot declare a stream direct: its grouping makes it so.
		for _, input := range c.Inputs {
			if output := d.components[d.indexOf(input.Source)].Stream(input.Stream); output != nil && input.Grouping == graph.Direct {
				output.Direct = true
			}
		}
	}
	return t
}

func (d *document) ids() string {
	var ids []string
	for _, c := range d.components {
		ids = append(ids, c.ID)
	}
	return fmt.Sprintf("%.400s", fmt.Sprintf("%q", ids))
}

func (c *component) subscribe(s stream) {
	i := slices.IndexFunc(c.Inputs, func(in graph.Input) bool { return in.Source == s.Source && in.Stream == s.Stream })
	if i < 0 {
		c.Inputs = append(c.Inputs, s.Input)
		return
	}
	if earlier := c.Inputs[i]; earlier.Grouping != s.Grouping || !slices.Equal(earlier.Fields, s.Fields) {
		s.at.warn("this stream from %q to %q replaces an earlier one, whose grouping was %s", s.Source, s.to, earlier.Grouping)
	}
	c.Inputs[i] = s.Input
}
