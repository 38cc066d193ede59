package graph_test

import (
	"math"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// validCase is a valid topology and its configuration, for a test to spoil.
type validCase struct {
	topology    *graph.Topology
	spout, bolt *graph.Component
	input       *graph.Input
	conf        config.Config
}

func newValidCase() validCase {
	code := graph.Code{Language: graph.Go}
	t := &graph.Topology{Components: []graph.Component{
		{ID: "lines", Spout: true, Code: code, Parallelism: 1, Streams: []graph.Stream{
			{ID: "default", Fields: []string{"line"}},
			{ID: "sizes", Fields: []string{"size"}, Direct: true},
		}},
		{ID: "split", Code: code, Parallelism: 2, Config: config.Config{}, Inputs: []graph.Input{
			{Source: "lines", Stream: "default", Grouping: graph.Fields, Fields: []string{"line"}},
		}},
	}}
	return validCase{t, &t.Components[0], &t.Components[1], &t.Components[1].Inputs[0], config.Config{}}
}

func TestValidateNamesEachProblem(t *testing.T) {
	for want, spoil := range map[string]func(validCase){
		`has no spout`:                         func(c validCase) { c.spout.Spout = false },
		`bolt "": the id is empty`:             func(c validCase) { c.bolt.ID = "" },
		`control character`:                    func(c validCase) { c.bolt.ID = "a\nb" },
		`bolt "_x": ids that start with _`:     func(c validCase) { c.bolt.ID = "_x" },
		`"lines": another component`:           func(c validCase) { c.bolt.ID = "lines" },
		`stream "__x": ids that start with __`: func(c validCase) { c.spout.Streams[1].ID = "__x" },
		`declares stream "s" twice`:            func(c validCase) { c.bolt.Streams = []graph.Stream{{ID: "s"}, {ID: "s"}} },
		`declares field "a" twice`:             func(c validCase) { c.spout.Streams[1].Fields = []string{"a", "a"} },
		`spout "lines" has inputs`:             func(c validCase) { c.spout.Inputs = c.bolt.Inputs },
		`"nobody", but there is no such`:       func(c validCase) { c.input.Source = "nobody" },
		`declares no such stream`:              func(c validCase) { c.input.Stream = "other" },
		`twice: keep one grouping`:             func(c validCase) { c.bolt.Inputs = append(c.bolt.Inputs, *c.input) },
		`groups by field "size"`:               func(c validCase) { c.input.Fields = []string{"size"} },
		`names no field`:                       func(c validCase) { c.input.Fields = nil },
		`needs a direct grouping`:              func(c validCase) { c.spout.Streams[0].Direct = true },
		`not declared direct`:                  func(c validCase) { c.input.Grouping = graph.Direct },
		`custom JVM grouping`:                  func(c validCase) { c.input.Grouping = graph.CustomJVM },
		`unknown grouping ""`:                  func(c validCase) { c.input.Grouping = "" },
		`bolt "split" is a JVM component`:      func(c validCase) { c.bolt.Code.Language = graph.JVM },
		`bolt "split" is a shell`:              func(c validCase) { c.bolt.Code.Language = graph.Shell },
		`bolt "split" has no code`:             func(c validCase) { c.bolt.Code.Language = "" },
		`bolt "split" has parallelism 0`:       func(c validCase) { c.bolt.Parallelism = 0 },
		`configuration: topology.workers is`:   func(c validCase) { c.conf["topology.workers"] = "many" },
		`bolt "split": topology.tasks is -1`:   func(c validCase) { c.bolt.Config["topology.tasks"] = -1 },
		`bolt "split" asks for 769 MB`:         func(c validCase) { c.bolt.Config[config.OnHeapMB.Name] = 769 },
		`has 65536 tasks`:                      func(c validCase) { c.bolt.Config["topology.tasks"] = graph.MaxTasks },
		`first of bolt "split"`:                func(c validCase) { c.bolt.Parallelism = math.MaxInt },
	} {
		c := newValidCase()
		spoil(c)
		err := graph.Validate(c.topology, c.conf)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("want one problem, containing %s; got: %v", want, err)
		}
	}
}

func TestValidateAcceptsWhatCanRun(t *testing.T) {
	for name, change := range map[string]func(validCase){
		"unchanged":            func(validCase) {},
		"a bolt with no input": func(c validCase) { c.bolt.Inputs = nil },
		"a stream called _x":   func(c validCase) { c.spout.Streams[1].ID = "_x" },
		"an unknown key":       func(c validCase) { c.conf["mine"] = []any{1, "a"} },
		"the most tasks":       func(c validCase) { c.bolt.Parallelism = graph.MaxTasks - 1 },
		"a direct subscription": func(c validCase) {
			*c.input = graph.Input{Source: "lines", Stream: "sizes", Grouping: graph.Direct}
		},
		"a cycle": func(c validCase) {
			c.bolt.Streams = c.spout.Streams
			c.input.Source = c.bolt.ID
		},
		"capped parallelism": func(c validCase) {
			c.bolt.Parallelism = math.MaxInt
			c.conf["topology.max.task.parallelism"] = 4
		},
		"a larger worker": func(c validCase) {
			c.conf[config.OnHeapMB.Name] = 2000
			c.conf[config.WorkerMemoryMB.Name] = 2000
		},
	} {
		c := newValidCase()
		change(c)
		if err := graph.Validate(c.topology, c.conf); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestValidateReportsAllProblemsAtOnce(t *testing.T) {
	c := newValidCase()
	c.bolt.ID, c.input.Source, c.conf["topology.debug"] = "_x", "nobody", 7
	err := graph.Validate(c.topology, c.conf)
	if err == nil || strings.Count(err.Error(), "\n") != 2 {
		t.Errorf("want three problems, got: %v", err)
	}
}

func TestValidateName(t *testing.T) {
	for _, name := range []string{"wc", "__x", "two words", "50% größer 🌩", strings.Repeat("x", 200)} {
		if err := graph.ValidateName(name); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	for _, name := range []string{"", "a/b", "a.b", "a:b", `a\b`, "a\x00", "a\x1b[2J", "\xff", strings.Repeat("x", 201)} {
		if graph.ValidateName(name) == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
