// Package resume decides whether a topology may take over the state that its name has. It does no I/O.
package resume

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/schema"
)

// A Legacy describes the state that a checkpoint holds, or that a running topology may yet commit. It leaves out sinks'
// rows, which are judged by their number.
type Legacy struct {
	// States are by component. One that is listed with none has only tuples that await a retry.
	States map[string][]graph.State
	// Origin is nil if it is not known.
	Origin *graph.Origin
}

// Stored describes a checkpoint.
func Stored(m *manifest.Manifest, origin *graph.Origin) Legacy {
	legacy := Legacy{States: map[string][]graph.State{}, Origin: origin}
	for id, c := range m.Components {
		states, hasTables := graph.WithoutSinkStates(c.States), false
		for name, tables := range c.Tables {
			hasTables = hasTables || len(tables) > 0 && !graph.IsSinkState(name)
		}
		if len(states) > 0 || hasTables {
			legacy.States[id] = states
		}
	}
	return legacy
}

// Running describes a topology.
func Running(t *graph.Topology) Legacy {
	legacy := Legacy{States: map[string][]graph.State{}, Origin: t.Origin()}
	for _, c := range t.Components {
		if states := graph.WithoutSinkStates(c.States); len(states) > 0 {
			legacy.States[c.ID] = states
		}
	}
	return legacy
}

// Check returns every reason why next cannot take over all the legacies. With drop, it may leave states without an owner.
func Check(next *graph.Topology, drop bool, legacies ...Legacy) error {
	var problems, ownerless []string
	for _, legacy := range legacies {
		problems = append(problems, legacy.conflicts(next)...)
		ownerless = append(ownerless, legacy.ownerless(next)...)
	}
	problems, ownerless = distinct(problems), distinct(ownerless)
	if len(problems) > 0 {
		problems = append(problems, "to start without any of the state instead, add --fresh")
	}
	if len(ownerless) > 0 && !drop {
		problems = append(problems, fmt.Sprintf("the topology no longer declares %s: declare it again, or add --drop-state to delete it",
			strings.Join(ownerless, ", ")))
	}
	if len(problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(problems, "\n"))
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

func (l Legacy) ownerless(next *graph.Topology) (names []string) {
	for id, states := range l.States {
		if len(states) == 0 && (next.Component(id) == nil || !next.Checkpointed()) {
			names = append(names, fmt.Sprintf("the checkpointed bolt %q, whose failed tuples may await a retry", id))
		}
		for _, stored := range states {
			if declaration(next, id, stored.Name) == nil {
				names = append(names, fmt.Sprintf("state %q of %q", stored.Name, id))
			}
		}
	}
	return names
}

func (l Legacy) conflicts(next *graph.Topology) (problems []string) {
	for id, states := range l.States {
		for _, stored := range states {
			declared := declaration(next, id, stored.Name)
			if declared == nil {
				continue
			}
			if err := schema.CheckChanges([]graph.State{stored}, []graph.State{*declared}); err != nil {
				problems = append(problems, fmt.Sprintf("component %q: %v", id, err))
			}
			if stored.Kind.IsKeyed() && declared.Kind.IsKeyed() {
				problems = append(problems, l.keyConflict(next.Component(id))...)
			}
		}
	}
	return problems
}

func (l Legacy) keyConflict(c *graph.Component) []string {
	if l.Origin == nil {
		return nil
	}
	err := l.Origin.CheckKeyType(c.ID, config.KeyType.Get(c.Config))
	if err != nil {
		return []string{err.Error()}
	}
	was, isKnown := l.Origin.KeyFields[c.ID]
	if !isKnown || was == c.KeyFields() {
		return nil
	}
	return []string{fmt.Sprintf("the state of %q has keys of %d fields, and its grouping now has %d: a key cannot change, so group as before, or rename the states",
		c.ID, was, c.KeyFields())}
}

func declaration(t *graph.Topology, component, state string) *graph.State {
	c := t.Component(component)
	if c == nil {
		return nil
	}
	i := slices.IndexFunc(c.States, func(s graph.State) bool { return s.Name == state })
	if i < 0 {
		return nil
	}
	return &c.States[i]
}

// Homes returns the hosts that hold a checkpoint's files: first that of each worker which wrote some, in the workers'
// order, and then the others.
func Homes(m *manifest.Manifest) []string {
	type write struct {
		run  int64
		host string
	}
	latest := map[int]write{}
	var others []string
	for _, f := range m.Files {
		run, writer, _, _ := manifest.ParseFileName(f.Name)
		if len(f.Holders) > 0 && run >= latest[writer].run {
			latest[writer] = write{run, f.Holders[0]}
		}
		others = append(others, f.Holders...)
	}
	newestFirst := func(a, b int) int { return cmp.Or(cmp.Compare(latest[b].run, latest[a].run), cmp.Compare(a, b)) }
	var homes []string
	for _, writer := range slices.SortedFunc(maps.Keys(latest), newestFirst) {
		homes = append(homes, latest[writer].host)
	}
	return append(homes, slices.DeleteFunc(distinct(others), func(host string) bool { return slices.Contains(homes, host) })...)
}
