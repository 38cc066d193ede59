package scheduler

import (
	"github.com/galestream/gale/zkstate"
)

// Afresh places from scratch, each in its alternate shape, the topologies that are changing. It also names those that
// are not, and would gain if they did: see [WorkersToBeat]. No two are promised the same slot.
//
// Every worker has the next generation, even one with the same executors in the same slot: only a process that has
// just started holds its spouts back until it has reached its peers.
func Afresh(cluster *zkstate.Cluster, shunned Shunned) (placements map[string][]zkstate.Worker, wouldGain []string) {
	slots := newPool(cluster, shunned)
	placements = map[string][]zkstate.Worker{}
	for _, t := range cluster.Topologies {
		if t.Topology.Change != nil {
			t.Topology.Shape, t.Assignment.Revision = t.Topology.Change.Alternate, t.Assignment.Alternate.Revision
			placements[t.ID] = placeAfresh(t, slots, 0)
		}
	}
	for _, t := range cluster.Topologies {
		if t.Topology.Change != nil || t.Topology.Status == zkstate.Killed || len(t.Assignment.Workers) == 0 {
			continue
		}
		if len(placeAfresh(t, slots, WorkersToBeat(t, cluster.Supervisors))) > 0 {
			wouldGain = append(wouldGain, t.ID)
		}
	}
	return placements, wouldGain
}

// WorkersToBeat is the number of workers that a new placement must exceed to be worth a restart. It is those that t
// has, unless it straddles builds: then any placement is.
func WorkersToBeat(t zkstate.TopologyState, supervisors []zkstate.Supervisor) int {
	if straddlesBuilds(t, supervisors) {
		return 0
	}
	return len(t.Assignment.Workers)
}

// placeAfresh returns no workers unless there can be more than least.
func placeAfresh(t zkstate.TopologyState, slots *pool, least int) []zkstate.Worker {
	wanted := workersWanted(t.Topology)
	if wanted <= least {
		return []zkstate.Worker{}
	}
	offer := slots.offer(t, nil, t.Assignment.Workers, nil)
	count := min(wanted, offer.size())
	if count <= least {
		return []zkstate.Worker{}
	}
	return deal(executorsOf(t.Topology), nil, offer.take(count, nil), t.Assignment.Generation+1)
}
