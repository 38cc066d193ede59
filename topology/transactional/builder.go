// Package transactional builds topologies whose results are stored exactly once.
//
// A spout cuts its stream into batches, which are numbered from 1. The number is the batch's txid, and a replay has the
// same txid and the same tuples. Several batches are processed at once, but a committer finishes them strictly in
// order. A commit can still be repeated, so a committer stores the txid with its result and skips one that it has seen.
package transactional

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/topology"
)

// The streams that carry the protocol. Every tuple, on users' streams too, ends with its txid and its attempt.
const (
	// beginStream has (oldest, plan), from the coordinator to each emitter. Oldest is the first txid not yet committed.
	beginStream = "_begin"
	// endStream has (oldest, count), from each task to each that it feeds, after the count tuples that it sent to it.
	endStream = "_end"
	// commitStream has (oldest), from the coordinator to each committer.
	commitStream = "_commit"
)

func stream(id string, fields ...string) topology.Stream {
	return topology.Stream{ID: id, Fields: append(slices.Clip(fields), "_txid", "_attempt")}
}

// A Builder adds one transactional spout, and the bolts that process its batches, to a topology.
// Ordinary bolts may subscribe to any of them, and see two more fields: _txid and _attempt.
type Builder struct {
	topology *topology.Builder
	name     string
	// coordinator is the id of the spout's coordinator, and spouts counts the calls of Spout.
	coordinator string
	spouts      int
	roles       map[string]role
}

type role int

const (
	emitterRole role = iota + 1
	boltRole
	committerRole
)

// New starts the transactional part of a topology. Its progress is kept in ZooKeeper under name, and outlives it: a
// topology that is later submitted with that name goes on from there. Only one at a time can use a name.
func New(b *topology.Builder, name string) *Builder {
	return &Builder{topology: b, name: name, roles: map[string]role{}}
}

// Spout adds the source of the batches: a coordinator with one task, whose id is id plus "-coordinator", and the
// emitters, which the declarer is for. Up to topology.max.spout.pending batches are open at once: 4 unless it is set,
// and at most 64.
func (b *Builder) Spout(id string, source Source) *topology.BoltDeclarer {
	b.coordinator, b.roles[id] = id+"-coordinator", emitterRole
	b.spouts++
	if source.newSpout == nil {
		return b.topology.Bolt(id, nil)
	}
	b.topology.Spout(b.coordinator, func() topology.Spout { return &coordinator{name: b.name, spout: source.newSpout()} }).
		Set(config.NeedsTracking.Name, true)
	p := &place{builder: b, problems: source.problems}
	return b.topology.Bolt(id, func() topology.Bolt { return &emitter{sender: sender{place: p}, spout: source.newSpout()} }).
		AllGrouping(b.coordinator).OnStream(beginStream)
}

// Bolt adds a bolt that finishes each batch as soon as it has all its tuples. NewBolt is called for each attempt.
func (b *Builder) Bolt(id string, newBolt func() Bolt) *topology.BoltDeclarer {
	return b.add(id, boltRole, newBolt)
}

// Committer adds a bolt that finishes a batch only when all earlier ones are committed, and every bolt that does not
// come after a committer has finished it. The batch is committed once all that follows from there is acked.
func (b *Builder) Committer(id string, newBolt func() Bolt) *topology.BoltDeclarer {
	return b.add(id, committerRole, newBolt)
}

func (b *Builder) add(id string, r role, newBolt func() Bolt) *topology.BoltDeclarer {
	b.roles[id] = r
	p := &place{builder: b}
	return b.topology.Bolt(id, func() topology.Bolt {
		if newBolt == nil {
			return nil
		}
		return &stage{sender: sender{place: p}, newBolt: newBolt}
	})
}

// A place is what the tasks of one component know of the graph.
type place struct {
	builder  *Builder
	problems []string
	commits  bool
	// early are the sources that finish a batch while it is processed, and late those that do while it is committed.
	early, late []string
	consumers   []string
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$`)

// Fit subscribes a component to the protocol's streams.
func (p *place) Fit(t *graph.Topology, self *graph.Component) (problems []string) {
	b, shape := p.builder, t.Shape()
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
	case b.roles[self.ID] == emitterRole && len(self.Inputs) > 1:
		return []string{"is a transactional spout, which takes no grouping"}
	case b.roles[self.ID] == emitterRole:
		return p.problems
	case len(self.Inputs) == 0 || shape.Reaches(self.ID, self.ID):
		return []string{"is a batch bolt, which needs a grouping and cannot be on a cycle"}
	}
	for _, source := range sourcesOf(self) {
		switch {
		case b.roles[source] == 0:
			problems = append(problems, fmt.Sprintf("is a batch bolt, but %q is not a component of its transactional builder", source))
			continue
		case b.awaitsCommit(source, shape):
			p.late = append(p.late, source)
		default:
			p.early = append(p.early, source)
		}
		self.Inputs = append(self.Inputs, graph.Input{Source: source, Stream: endStream, Grouping: graph.Direct})
	}
	if p.commits = b.roles[self.ID] == committerRole; p.commits {
		self.Inputs = append(self.Inputs, graph.Input{Source: b.coordinator, Stream: commitStream, Grouping: graph.All})
	}
	return problems
}

func (b *Builder) awaitsCommit(id string, shape graph.Shape) bool {
	for other, r := range b.roles {
		if r == committerRole && (other == id || shape.Reaches(other, id)) {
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
