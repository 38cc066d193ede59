package topology

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// A Checker is a component that can tell at submit whether its settings and its place in the graph will do.
type Checker interface {
	// Check returns what is wrong, in phrases that follow the component's name, such as "needs a topic". Any of them
	// refuses the topology. The graph has every component by id. It has not been validated, so an input may name a
	// source or a stream that does not exist; Gale reports those itself.
	//
	// Check is called when the definition has returned, in the submitter and in every worker, on an instance that is
	// never opened. It must not change the nodes, which all checkers share. A package that adds components for its
	// user may still add groupings to them from here, through their declarers; the nodes do not show those.
	Check(self Node, graph map[string]Node) (problems []string)
}

// A Node describes a component to a [Checker].
type Node struct {
	ID string
	// Tasks is the number of tasks that the component's own settings ask for.
	Tasks int
	// Inputs are in the order of their groupings, and Outputs are by the stream's id.
	Inputs  []Input
	Outputs map[string]Stream
	// SendsWatermarks says that the component is a [WatermarkSpout], or that one reaches it without going round a cycle.
	SendsWatermarks bool
	// OnCycle says that what the component emits can come back to it.
	OnCycle bool
	// Checkpointed says that the topology is.
	Checkpointed bool
}

// An Input is a bolt's subscription to a stream of the component Source.
type Input struct {
	Source, Stream string
	// Grouping is "shuffle", "local-or-shuffle", "none", "fields", "partial-key", "all", "global", "direct" or "custom".
	Grouping string
	// Key names the fields that a "fields" or "partial-key" grouping goes by.
	Key []string
}

// check calls every [Checker].
func (b *Builder) check() {
	connected := b.withoutUnknownSources()
	paths := connected.Paths()
	timed := connected.Timed(paths)
	isCheckpointed := b.isCheckpointed()
	nodes := make([]Node, len(b.components))
	byID := map[string]Node{}
	for i, c := range b.components {
		nodes[i] = nodeOf(c.Component)
		nodes[i].SendsWatermarks = timed[c.ID]
		nodes[i].OnCycle = paths.Cycle[c.ID] != 0
		nodes[i].Checkpointed = isCheckpointed
		byID[c.ID] = nodes[i]
	}
	for i, c := range b.components {
		if c.checker == nil {
			continue
		}
		for _, problem := range c.checker.Check(nodes[i], byID) {
			c.problem(problem)
		}
	}
}

// withoutUnknownSources returns the graph without the inputs whose source does not exist, as [graph.Topology.Paths] needs it.
func (b *Builder) withoutUnknownSources() *graph.Topology {
	isUnknown := func(in graph.Input) bool { return b.plan.Factories[in.Source] == nil }
	components := b.declared()
	for i, c := range components {
		components[i].Inputs = slices.DeleteFunc(slices.Clone(c.Inputs), isUnknown)
	}
	return &graph.Topology{Components: components}
}

// nodeOf copies what c says of itself, so that no checker can change the topology through its node.
func nodeOf(c graph.Component) Node {
	node := Node{ID: c.ID, Tasks: cmp.Or(config.Tasks.Get(c.Config), c.Parallelism), Outputs: map[string]Stream{}}
	for _, in := range c.Inputs {
		node.Inputs = append(node.Inputs, Input{Source: in.Source, Stream: in.Stream, Grouping: string(in.Grouping), Key: slices.Clone(in.Fields)})
	}
	for _, s := range c.Streams {
		node.Outputs[s.ID] = Stream{ID: s.ID, Fields: slices.Clone(s.Fields), Direct: s.Direct}
	}
	return node
}
