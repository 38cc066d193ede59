package scheduler

import (
	"slices"

	"github.com/galestream/gale/zkstate"
)

// A Placement is where a changing topology would run if it restarted now.
type Placement struct {
	// Workers is empty if it would not fit.
	Workers []zkstate.Worker
	// IsMisplaced says that it must leave a host, so that any placement is better than the one it has.
	IsMisplaced bool
}

// Afresh places from scratch, each in its alternate shape, the topologies that are changing. It also names those that
// are not, and would gain if they did: see [WorkersToBeat]. No two are promised the same slot or the same resources.
//
// Every worker has the next generation, even one with the same executors in the same slot: only a process that has
// just started holds its spouts back until it has reached its peers.
func (p Policy) Afresh(cluster *zkstate.Cluster, shunned Shunned) (placements map[string]Placement, wouldGain []string) {
	slots := p.newPool(cluster, shunned)
	placements = map[string]Placement{}
	for _, t := range cluster.Topologies {
		if t.Topology.Change != nil && !t.Topology.IsBeingEvicted() {
			placements[t.ID] = Placement{Workers: slots.placeAlternate(t), IsMisplaced: slots.isMisplaced(t)}
		}
	}
	// The room that an eviction has freed so far is not there for others to spread into.
	if slices.ContainsFunc(cluster.Topologies, func(t zkstate.TopologyState) bool { return t.Topology.IsBeingEvicted() }) {
		return placements, nil
	}
	for _, t := range cluster.Topologies {
		if t.Topology.Change != nil || t.Topology.Status == zkstate.Killed || len(t.Assignment.Workers) == 0 {
			continue
		}
		if len(slots.placeAfresh(t, WorkersToBeat(t, cluster.Supervisors, slots.isMisplaced(t)))) > 0 {
			wouldGain = append(wouldGain, t.ID)
		}
	}
	return placements, wouldGain
}

// placeAlternate places a changing topology in its alternate shape. For one on trial that is a rollback, which cannot be
// put off. If that fits nowhere else, it stays on machines that have gone out of service, and leaves when there is room.
func (p *pool) placeAlternate(t zkstate.TopologyState) []zkstate.Worker {
	t.Topology.Shape, t.Assignment.Revision = t.Topology.Change.Alternate, t.Assignment.Alternate.Revision
	workers := p.placeAfresh(t, 0)
	if len(workers) == 0 && t.Topology.OnTrial() {
		o := p.offer(t, moves{leaving: t.Assignment.Workers, mayStay: true})
		workers = append(workers, o.whole(t)...)
		o.book(workers)
	}
	return workers
}

// keepRoomToRollBack books what a topology on trial needs for its former shape. Otherwise a waiting topology could take
// what the new shape has set free, and a failed trial would leave this one with no worker.
func (p *pool) keepRoomToRollBack(t zkstate.TopologyState) {
	if t.Topology.OnTrial() && !p.policy.demandOf(t.Topology.Change.Alternate).isForSlotsAlone() {
		p.placeAlternate(t)
	}
}

// trialsFirst lets the topologies on trial book their room before any other is placed. It otherwise keeps the order.
func trialsFirst(topologies []zkstate.TopologyState) []zkstate.TopologyState {
	return slices.SortedStableFunc(slices.Values(topologies), func(a, b zkstate.TopologyState) int {
		return oneIf(b.Topology.OnTrial()) - oneIf(a.Topology.OnTrial())
	})
}

// WorkersToBeat is the number of workers that a new placement must exceed to be worth a restart. It is those that t
// has, unless it is misplaced or straddles builds: then any placement is.
func WorkersToBeat(t zkstate.TopologyState, supervisors []zkstate.Supervisor, isMisplaced bool) int {
	if isMisplaced || straddlesBuilds(t, supervisors) {
		return 0
	}
	return len(t.Assignment.Workers)
}

// placeAfresh returns no workers unless there can be more than least.
func (p *pool) placeAfresh(t zkstate.TopologyState, least int) []zkstate.Worker {
	if workersWanted(t.Topology) <= least {
		return []zkstate.Worker{}
	}
	o := p.offer(t, moves{leaving: t.Assignment.Workers})
	if o.size() <= least {
		return []zkstate.Worker{}
	}
	workers := o.whole(t)
	if len(workers) <= least {
		return []zkstate.Worker{}
	}
	o.book(workers)
	return workers
}
