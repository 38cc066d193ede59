package scheduler

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/zkstate"
)

// A Policy is what storm.scheduler and its keys add to the even spread. The zero Policy is the default scheduler's.
type Policy struct {
	// ResourceAware gives every executor a request, adds workers as the requests need, and evicts by rank.
	ResourceAware bool
	// Guarantees has the CPU and the memory that each owner is promised.
	Guarantees map[string]resource.Amounts
	// Isolated has, by topology name, the number of machines that it gets to itself.
	Isolated map[string]int
}

// PolicyOf reads nimbus's configuration.
func PolicyOf(conf config.Config) Policy {
	switch config.SchedulerName(conf) {
	case config.ResourceAwareScheduler:
		guarantees := map[string]resource.Amounts{}
		for owner, promised := range config.UserPools.Get(conf) {
			guarantees[owner] = resource.Amounts{CPU: promised["cpu"], MemoryMB: promised["memory"]}
		}
		return Policy{ResourceAware: true, Guarantees: guarantees}
	case config.IsolationScheduler:
		return Policy{Isolated: config.IsolatedMachines.Get(conf)}
	}
	return Policy{}
}

// A rank says who gives way to whom: a topology can evict only those whose rank comes after its own.
type rank struct {
	// excess is 0 for a topology within its owner's guarantee, and otherwise 1.
	excess   int
	priority int
}

func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(r.excess, other.excess), cmp.Compare(r.priority, other.priority))
}

// ranks is by topology id, and is empty unless the policy is resource-aware. A rank depends on what is asked for and
// not on what runs, so two topologies can never evict each other in turn.
func (p Policy) ranks(topologies []zkstate.TopologyState) map[string]rank {
	ranks := map[string]rank{}
	if !p.ResourceAware {
		return ranks
	}
	byPriority := slices.SortedStableFunc(slices.Values(topologies), func(a, b zkstate.TopologyState) int {
		return cmp.Compare(priorityOf(a.Topology), priorityOf(b.Topology))
	})
	used := map[string]resource.Amounts{}
	for _, t := range byPriority {
		r := rank{excess: 1, priority: priorityOf(t.Topology)}
		owner := t.Topology.Owner
		guarantee, hasGuarantee := p.Guarantees[owner]
		if hasGuarantee && t.Topology.Status != zkstate.Killed {
			total := used[owner].Plus(p.demandOf(t.Topology.Shape).total)
			total.Named = nil
			if total.FitsIn(guarantee) {
				r.excess, used[owner] = 0, total
			}
		}
		ranks[t.ID] = r
	}
	return ranks
}

func priorityOf(t zkstate.Topology) int {
	if t.Demand.Priority == nil {
		return config.Priority.Get(nil)
	}
	return *t.Demand.Priority
}

// inOrder returns topologies by rank. Among equals those that do not run at all come first, and otherwise the oldest.
func inOrder(topologies []zkstate.TopologyState, ranks map[string]rank) []zkstate.TopologyState {
	return slices.SortedStableFunc(slices.Values(topologies), func(a, b zkstate.TopologyState) int {
		return cmp.Or(
			ranks[a.ID].compare(ranks[b.ID]),
			cmp.Compare(min(len(a.Assignment.Workers), 1), min(len(b.Assignment.Workers), 1)))
	})
}
