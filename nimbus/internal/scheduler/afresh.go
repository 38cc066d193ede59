package scheduler

import (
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
		if t.Topology.Change != nil {
			t.Topology.Shape, t.Assignment.Revision = t.Topology.Change.Alternate, t.Assignment.Alternate.Revision
			placements[t.ID] = Placement{Workers: slots.placeAfresh(t, 0), IsMisplaced: slots.isMisplaced(t)}
		}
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
