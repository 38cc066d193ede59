package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/galestream/gale/zkstate"
)

func (p *pool) isIsolated(t zkstate.TopologyState) bool {
	return p.policy.Isolated[t.Topology.Name] > 0
}

// reserveHosts gives each isolated topology its machines: first those that it runs on, and then those that the fewest
// other workers must leave. Workers only ever leave a reserved host, so the next plan makes the same choice.
//
// One that does not run yet gets none unless it can have them all, so that nothing is moved in vain.
func (p *pool) reserveHosts() {
	if len(p.policy.Isolated) == 0 {
		return
	}
	p.reserved = map[string]string{}
	isolated := filter(p.cluster.Topologies, p.isIsolated)
	missing := map[string]int{}
	for _, t := range isolated {
		missing[t.ID] = p.policy.Isolated[t.Topology.Name]
		for _, w := range t.Assignment.Workers {
			if missing[t.ID] > 0 && p.reserved[w.Host] == "" && !p.isOutOfService(w) {
				p.reserved[w.Host] = t.ID
				missing[t.ID]--
			}
		}
	}
	for _, t := range isolated {
		if missing[t.ID] == 0 || t.Topology.Status == zkstate.Killed {
			continue
		}
		hosts := p.hostsToReserve(t)
		if len(hosts) < missing[t.ID] && len(t.Assignment.Workers) == 0 {
			continue
		}
		for _, host := range hosts[:min(len(hosts), missing[t.ID])] {
			p.reserved[host] = t.ID
		}
	}
}

// hostsToReserve returns those that could run t and belong to nobody, best first.
func (p *pool) hostsToReserve(t zkstate.TopologyState) []string {
	d, strangers, isHome := p.policy.demandOf(t.Topology.Shape), p.strangersTo(t), setOf(homesOf(t))
	slots, parts := map[string]int{}, map[string]float64{}
	for _, s := range p.supervisors {
		if p.reserved[s.Host] != "" || len(s.Ports) == 0 || !s.InService() || !canRun(*s, t.Topology.Shape) {
			continue
		}
		slots[s.Host] += len(s.Ports)
		// A host is large enough once it can hold its even part of the topology.
		part := partOf(d.total, s.Resources.Amounts().Times(p.policy.Isolated[t.Topology.Name]))
		parts[s.Host] = max(parts[s.Host], part)
	}
	return slices.SortedFunc(maps.Keys(slots), func(a, b string) int {
		return cmp.Or(
			cmp.Compare(parts[b], parts[a]),
			cmp.Compare(strangers[a], strangers[b]),
			cmp.Compare(oneIf(isHome[b]), oneIf(isHome[a])),
			cmp.Compare(slots[b], slots[a]),
			cmp.Compare(a, b))
	})
}

// strangersTo counts the workers of other topologies, by host.
func (p *pool) strangersTo(t zkstate.TopologyState) map[string]int {
	strangers := map[string]int{}
	for _, other := range p.cluster.Topologies {
		if other.ID == t.ID {
			continue
		}
		for _, w := range other.Assignment.Workers {
			strangers[w.Host]++
		}
	}
	return strangers
}

// mayUse reports whether isolation lets t have workers on a host.
func (p *pool) mayUse(t zkstate.TopologyState, host string) bool {
	if p.isIsolated(t) {
		return p.reserved[host] == t.ID
	}
	return p.reserved[host] == ""
}

// hostsOpenTo returns the test of whether t may be given workers on a host now. An isolated topology waits until
// others have left all its machines, so that it starts only once, unless it is in a hurry to replace a worker.
func (p *pool) hostsOpenTo(t zkstate.TopologyState, inAHurry bool) func(host string) bool {
	if !p.isIsolated(t) {
		return func(host string) bool { return p.mayUse(t, host) }
	}
	if !inAHurry && p.awaitsStrangers(t) {
		return func(string) bool { return false }
	}
	strangers := p.strangersTo(t)
	return func(host string) bool { return p.mayUse(t, host) && strangers[host] == 0 }
}

// awaitsStrangers reports whether other topologies still have workers on the machines of t.
func (p *pool) awaitsStrangers(t zkstate.TopologyState) bool {
	for host := range p.strangersTo(t) {
		if p.reserved[host] == t.ID {
			return true
		}
	}
	return false
}

// displacedBy names the isolated topology for which t must stop: t is on one of its machines, and can go nowhere else.
// It returns "" if there is none.
func (p *pool) displacedBy(t zkstate.TopologyState) string {
	i := slices.IndexFunc(t.Assignment.Workers, func(w zkstate.Worker) bool {
		return p.reserved[w.Host] != "" && p.reserved[w.Host] != t.ID
	})
	if i < 0 || t.Topology.Change != nil && !t.Topology.IsBeingEvicted() {
		return ""
	}
	if len(p.offer(t, moves{leaving: t.Assignment.Workers}).whole(t)) > 0 {
		return ""
	}
	return p.cluster.ByID(p.reserved[t.Assignment.Workers[i].Host]).Topology.Name
}
