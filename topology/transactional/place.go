package transactional

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/galestream/gale/topology"
)

// A place is what the tasks of one component know of the graph.
type place struct {
	builder  *Builder
	declarer *topology.BoltDeclarer
	// commits says that the component finishes a batch while it is committed.
	commits bool
	// early are the sources that finish a batch while it is processed, and late those that do while it is committed.
	early, late []string
	consumers   []string
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$`)

// Check learns the component's place, and subscribes it to the protocol's streams. That has to wait until the user has
// given every grouping.
func (p *place) Check(self topology.Node, graph map[string]topology.Node) (problems []string) {
	b := p.builder
	for _, id := range slices.Sorted(maps.Keys(b.roles)) {
		if slices.Contains(sourcesOf(graph[id]), self.ID) {
			p.consumers = append(p.consumers, id)
		}
	}
	switch {
	case b.spouts != 1:
		return []string{fmt.Sprintf("belongs to a transactional builder with %d spouts, but each needs exactly one", b.spouts)}
	case b.roles[self.ID] == emitterRole && !validName.MatchString(b.name):
		return []string{fmt.Sprintf("keeps its progress under the name %q, which must be at most 200 letters, digits, dots, dashes and underscores", b.name)}
	case b.roles[self.ID] == emitterRole:
		return nil
	case len(self.Inputs) == 0 || self.OnCycle:
		return []string{"is a batch bolt, which needs a grouping and cannot be on a cycle"}
	}
	for _, source := range sourcesOf(self) {
		switch {
		case b.roles[source] == 0:
			problems = append(problems, fmt.Sprintf("is a batch bolt, but %q is not a component of its transactional builder", source))
			continue
		case b.awaitsCommit(source, graph):
			p.late = append(p.late, source)
		default:
			p.early = append(p.early, source)
		}
		p.declarer.DirectGrouping(source).OnStream(endStream)
	}
	p.commits = b.awaitsCommit(self.ID, graph)
	if p.commits {
		p.declarer.AllGrouping(b.coordinator).OnStream(commitStream)
	}
	return problems
}

// awaitsCommit reports whether a component is a committer, or comes after one.
func (b *Builder) awaitsCommit(id string, graph map[string]topology.Node) bool {
	visited := map[string]bool{}
	var visit func(id string) bool
	visit = func(id string) bool {
		if visited[id] {
			return false
		}
		visited[id] = true
		return b.roles[id] == committerRole || slices.ContainsFunc(sourcesOf(graph[id]), visit)
	}
	return visit(id)
}

func sourcesOf(node topology.Node) (sources []string) {
	for _, in := range node.Inputs {
		if !slices.Contains(sources, in.Source) {
			sources = append(sources, in.Source)
		}
	}
	return sources
}
