package transactional

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/galestream/gale/internal/graph"
)

// A place is what the tasks of one component know of the graph.
type place struct {
	builder  *Builder
	problems []string
	// commits says that the component finishes a batch while it is committed.
	commits bool
	// early are the sources that finish a batch while it is processed, and late those that do while it is committed.
	early, late []string
	consumers   []string
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$`)

// Fit subscribes a component to the protocol's streams.
func (p *place) Fit(t *graph.Topology, self *graph.Component) (problems []string) {
	b, paths := p.builder, t.Paths()
	for _, c := range t.Components {
		if b.roles[c.ID] != 0 && slices.Contains(sourcesOf(&c), self.ID) {
			p.consumers = append(p.consumers, c.ID)
		}
	}
	switch {
	case b.spouts != 1:
		return []string{fmt.Sprintf("belongs to a transactional builder with %d spouts, but each needs exactly one", b.spouts)}
	case b.roles[self.ID] == emitterRole && !validName.MatchString(b.name):
		return []string{fmt.Sprintf("keeps its progress under the name %q, which must be at most 200 letters, digits, dots, dashes and underscores", b.name)}
	case b.roles[self.ID] == emitterRole:
		return p.problems
	case len(self.Inputs) == 0 || paths.Cycle[self.ID] != 0:
		return []string{"is a batch bolt, which needs a grouping and cannot be on a cycle"}
	}
	for _, source := range sourcesOf(self) {
		switch {
		case b.roles[source] == 0:
			problems = append(problems, fmt.Sprintf("is a batch bolt, but %q is not a component of its transactional builder", source))
			continue
		case b.awaitsCommit(source, paths):
			p.late = append(p.late, source)
		default:
			p.early = append(p.early, source)
		}
		self.Inputs = append(self.Inputs, graph.Input{Source: source, Stream: endStream, Grouping: graph.Direct})
	}
	p.commits = b.awaitsCommit(self.ID, paths)
	if p.commits {
		self.Inputs = append(self.Inputs, graph.Input{Source: b.coordinator, Stream: commitStream, Grouping: graph.All})
	}
	return problems
}

func (b *Builder) awaitsCommit(id string, paths graph.Paths) bool {
	upstream := paths.Upstream(id)
	for other, r := range b.roles {
		if r == committerRole && (other == id || upstream[other]) {
			return true
		}
	}
	return false
}

func sourcesOf(c *graph.Component) (sources []string) {
	for _, in := range c.Inputs {
		if !slices.Contains(sources, in.Source) {
			sources = append(sources, in.Source)
		}
	}
	return sources
}
