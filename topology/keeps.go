package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
)

// A State is a value, a list, a map, a timer or a table from package state.
type State interface{ keyed.Declarer }

// A Keeper is a spout or a bolt that declares its own state, so that its user need not call Keeps.
type Keeper interface {
	// Keeps is called on an instance that is never opened. Every instance must use the same handles.
	Keeps() []State
}

// An OptionalKeeper is a spout or a bolt that keeps state only if the topology is checkpointed, and works without it in
// a tracked one. Unlike a [Keeper], it does not make the topology checkpointed. [Task.IsCheckpointed] tells it which
// kind it is in.
type OptionalKeeper interface {
	// KeepsIfCheckpointed declares that state, as [Keeper]'s Keeps does.
	KeepsIfCheckpointed() []State
}

func (b *Builder) isCheckpointed() bool {
	return b.plan.Graph.Checkpoints || slices.ContainsFunc(b.components, func(c *component) bool { return c.HasState() })
}

func (b *Builder) keepOptionalState() {
	if !b.isCheckpointed() {
		return
	}
	for _, c := range b.components {
		if c.optionalKeeper != nil {
			c.keep(c.optionalKeeper.KeepsIfCheckpointed())
		}
	}
}

// Keeps declares the bolt's state, which makes the topology checkpointed. For any state but a table, all of the bolt's
// inputs need a fields or a global grouping.
func (d *BoltDeclarer) Keeps(states ...State) *BoltDeclarer {
	d.c.keep(states)
	return d
}

// Keeps declares the tables in which the spout keeps its place in its source, which makes the topology checkpointed.
// After a failure a new instance goes on from that place.
func (d *SpoutDeclarer) Keeps(tables ...State) *SpoutDeclarer {
	d.c.keep(tables)
	return d
}

func (c *component) keep(states []State) {
	program := &c.builder.plan.State
	if program.Declarations == nil {
		program.Declarations = map[string][]*keyed.Declaration{}
	}
	for _, s := range states {
		declaration := keyed.DeclarationOf(s)
		if declaration == nil {
			c.problem("keeps a state that is nil or zero: make it with one of package state's New functions")
			continue
		}
		if slices.Contains(program.Declarations[c.ID], declaration) {
			continue
		}
		state, err := declaration.State()
		place, isTaken := slices.BinarySearchFunc(c.States, state, func(a, b graph.State) int { return strings.Compare(a.Name, b.Name) })
		switch {
		case err != nil:
			c.problem(fmt.Sprintf("cannot keep state %q: %v", state.Name, err))
		case isTaken:
			c.problem(fmt.Sprintf("keeps two states called %q", state.Name))
		case c.Spout && state.Kind.IsKeyed():
			c.problem(fmt.Sprintf("is a spout, which has no keys, so it can keep tables but not the %s %q", state.Kind, state.Name))
		default:
			c.States = slices.Insert(c.States, place, state)
			program.Declarations[c.ID] = append(program.Declarations[c.ID], declaration)
		}
	}
}
