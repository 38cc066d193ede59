package flux

import (
	"maps"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/drpc"
)

// PlanOf returns the plan of a topology that has no program. DRPC's components are supplied here, and not by the engine,
// so that a bundle which does without them does not link them.
func PlanOf(t *graph.Topology) *program.Plan {
	plan := &program.Plan{Graph: t, Factories: map[string]any{}}
	for _, c := range t.Components {
		switch c.Code.Language {
		case graph.DRPCSpout:
			newSpout := drpc.Spout(config.DRPCFunction.Get(c.Config))
			plan.Factories[c.ID] = newSpout
			plan.CallSource = newSpout().(program.CallSource)
		case graph.ReturnResults:
			plan.Factories[c.ID] = drpc.ReturnResults
		default:
		}
	}
	return plan
}

func (c *component) makeBuiltIn(language graph.Language, members map[string]node) {
	c.Code = graph.Code{Language: language}
	switch language {
	case graph.DRPCSpout:
		refuseMembers("a DRPCSpout", members, "configMethods", "properties")
		c.makeDRPCSpout(members["constructorArgs"].texts())
	case graph.ReturnResults:
		refuseMembers("a ReturnResults", members, "constructorArgs", "configMethods", "properties")
	default:
		refuseMembers("a LogInfoBolt", members, "constructorArgs", "configMethods", "properties")
	}
}

func refuseMembers(what string, members map[string]node, names ...string) {
	for _, name := range names {
		if len(members[name].list()) > 0 {
			members[name].refuse("%s takes no %s: remove them", what, name)
		}
	}
}

func (c *component) makeDRPCSpout(arguments []string) {
	if len(arguments) != 1 {
		c.at.refuse("a DRPCSpout needs its function's name alone, such as constructorArgs: [score]")
		return
	}
	spout := drpc.Spout(arguments[0])()
	for _, problem := range spout.(topology.Checker).Check(topology.Node{}, nil) {
		c.at.refuse("spout %q %s", c.ID, problem)
	}
	maps.Copy(c.Config, spout.(topology.Configurer).Config())
	c.Streams = []graph.Stream{{ID: graph.DefaultStream, Fields: spout.Outputs()[0].Fields}}
}

// checkResults asks a ReturnResults whether it can read a stream that goes to it.
func checkResults(s stream, from, to component) {
	output := from.Stream(s.Stream)
	if to.Code.Language != graph.ReturnResults || output == nil {
		return
	}
	self := topology.Node{Inputs: []topology.Input{{Source: s.Source, Stream: s.Stream}}}
	source := topology.Node{Outputs: map[string]topology.Stream{s.Stream: {Fields: output.Fields}}}
	for _, problem := range drpc.ReturnResults().(topology.Checker).Check(self, map[string]topology.Node{s.Source: source}) {
		s.at.refuse("bolt %q %s", to.ID, problem)
	}
}
