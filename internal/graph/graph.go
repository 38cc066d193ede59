// Package graph describes a topology as data: what nimbus validates and schedules, and what a worker must agree with.
package graph

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/config"
)

// DefaultStream is the stream of an emit or a subscription that names none.
const DefaultStream = "default"

// A Topology is a graph of components. It may be invalid until [Validate] has passed it.
type Topology struct {
	// Definition and Parameters tell the bundle's program how to rebuild the graph. Both are empty without Go components.
	Definition string
	Parameters json.RawMessage
	// Components are in no particular order.
	Components []Component
	// Checkpoints makes the topology checkpointed even if it has no state.
	Checkpoints bool
}

// Component returns the component called id, or nil.
func (t *Topology) Component(id string) *Component {
	return find(t.Components, func(c Component) bool { return c.ID == id })
}

// NeedsProgram is false for a topology without Go code, whose worker is the storm binary itself.
func (t *Topology) NeedsProgram() bool {
	return t.Definition != "" || slices.ContainsFunc(t.Components, func(c Component) bool { return c.Code.Language == Go })
}

// A Component is a spout or a bolt.
type Component struct {
	ID    string
	Spout bool
	Code  Code
	// Parallelism is the number of executors asked for.
	Parallelism int
	// Config overrides the topology's configuration for this component; topology.tasks is one of its keys.
	Config  config.Config
	Streams []Stream
	Inputs  []Input
	// States are in order of name.
	States []State
	// FailuresTo is the stream that takes a bolt's poison tuples, or "".
	FailuresTo string
}

// Stream returns the output stream called id, or nil.
func (c *Component) Stream(id string) *Stream {
	return find(c.Streams, func(s Stream) bool { return s.ID == id })
}

// A Language says what runs a component.
type Language string

// The languages that a submitted component can be in.
const (
	Go    Language = "go"
	Shell Language = "shell"
	JVM   Language = "jvm"
)

// Code says how to run a component.
type Code struct {
	Language Language
	// Command and Script are a shell component's two arguments.
	Command, Script string
}

// ShellCode returns the code of a component that runs args, with the settings that it needs in its configuration.
func ShellCode(args []string) (Code, config.Config) {
	code := Code{Language: Shell}
	if len(args) == 0 {
		return code, nil
	}
	code.Command, code.Script = args[0], strings.Join(args[1:], " ")
	if len(args) == 2 {
		return code, nil
	}
	return code, config.Config{config.ShellArguments.Name: slices.Clone(args[1:])}
}

// A Stream is one output of a component.
type Stream struct {
	ID     string
	Fields []string
	Direct bool
}

// An Input subscribes a bolt to a stream.
type Input struct {
	Source, Stream string
	Grouping       Grouping
	// Fields are the key of a Fields or PartialKey grouping.
	Fields []string
}

// A Grouping decides which tasks of a bolt receive a tuple.
type Grouping string

// The groupings. CustomJVM is one written in Java, which Gale cannot run.
const (
	Shuffle        Grouping = "shuffle"
	Fields         Grouping = "fields"
	All            Grouping = "all"
	Global         Grouping = "global"
	None           Grouping = "none"
	Direct         Grouping = "direct"
	LocalOrShuffle Grouping = "local-or-shuffle"
	PartialKey     Grouping = "partial-key"
	Custom         Grouping = "custom"
	CustomJVM      Grouping = "custom-jvm"
)

func find[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}
