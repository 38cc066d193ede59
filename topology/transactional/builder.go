// Package transactional builds topologies whose results are stored exactly once.
//
// A spout cuts its stream into batches, which are numbered from 1. The number is the batch's txid, and a replay has the
// same txid and the same tuples. Several batches are processed at once, but a committer finishes them strictly in
// order. A commit can still be repeated, so a committer stores [Batch.Stamp] with its result, and asks [Batch.Seen].
package transactional

import (
	"slices"

	"github.com/galestream/gale/topology"
)

// The streams that carry the protocol. Every tuple, on users' streams too, ends with its txid and its attempt.
const (
	// beginStream has (oldest, plan, exposure), from the coordinator to each emitter. Oldest is the first txid not yet committed.
	beginStream = "_begin"
	// endStream has (oldest, count), from each task to each that it feeds, after the count tuples that it sent to it.
	endStream = "_end"
	// commitStream has (oldest, lineage), from the coordinator to each committer, and to each bolt that comes after one.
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
// emitters, whose id is id.
func (b *Builder) Spout(id string, source Source) *SpoutDeclarer {
	b.coordinator, b.roles[id] = id+"-coordinator", emitterRole
	b.spouts++
	if source.newSpout == nil { // the builder reports that
		return &SpoutDeclarer{b.topology.Spout(b.coordinator, nil), b.topology.Bolt(id, nil)}
	}
	coordinator := b.topology.Spout(b.coordinator, func() topology.Spout { return &coordinator{name: b.name, spout: source.newSpout()} })
	coordinator.Set("gale.component.needs.tracking", true)
	p := &place{builder: b}
	p.declarer = b.topology.Bolt(id, func() topology.Bolt { return &emitter{sender: sender{place: p}, spout: source.newSpout()} })
	p.declarer.AllGrouping(b.coordinator).OnStream(beginStream)
	return &SpoutDeclarer{coordinator: coordinator, emitters: p.declarer}
}

// A SpoutDeclarer shapes a transactional spout. Each method returns its receiver.
type SpoutDeclarer struct {
	coordinator *topology.SpoutDeclarer
	emitters    *topology.BoltDeclarer
}

// Parallelism sets the number of the emitters' executors. It is 1 unless set.
func (d *SpoutDeclarer) Parallelism(n int) *SpoutDeclarer {
	d.emitters.Parallelism(n)
	return d
}

// Tasks sets the number of emitters. It equals the parallelism unless set.
func (d *SpoutDeclarer) Tasks(n int) *SpoutDeclarer {
	d.emitters.Tasks(n)
	return d
}

// MaxPending sets how many batches are open at once: topology.max.spout.pending. It is 4 unless set, and at most 64.
func (d *SpoutDeclarer) MaxPending(n int) *SpoutDeclarer {
	d.coordinator.MaxPending(n)
	return d
}

// Set overrides a key of the topology's configuration for the coordinator and the emitters.
func (d *SpoutDeclarer) Set(key string, value any) *SpoutDeclarer {
	d.coordinator.Set(key, value)
	d.emitters.Set(key, value)
	return d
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
	p.declarer = b.topology.Bolt(id, func() topology.Bolt {
		if newBolt == nil {
			return nil
		}
		return &stage{sender: sender{place: p}, newBolt: newBolt}
	})
	return p.declarer
}
