package scheduler

import (
	"errors"
	"fmt"
	"strings"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/zkstate"
)

// ErrNoRoom says that a topology would not fit in the shape that was asked for.
var ErrNoRoom = errors.New("the cluster has no room for that")

// CheckRoom refuses, with [ErrNoRoom], a shape in which the running topology t would not get its resources.
// It counts what t has now as free, and evicts nothing.
func (p Policy) CheckRoom(t zkstate.TopologyState, shape zkstate.Shape, cluster *zkstate.Cluster) error {
	t.Topology.Shape = shape
	if len(t.Assignment.Workers) == 0 || p.demandOf(shape).isForSlotsAlone() {
		return nil
	}
	o := p.newPool(cluster, nil).offer(t, moves{leaving: t.Assignment.Workers})
	if len(o.whole(t)) > 0 {
		return nil
	}
	return fmt.Errorf("%w, so %s stays as it is: %s", ErrNoRoom, t.Topology.Name, o.obstacle(t))
}

// Vacancies counts the free slots that t could be given, and the machines among them on which it has no worker.
func (p Policy) Vacancies(t zkstate.TopologyState, cluster *zkstate.Cluster) (slots, machines int) {
	o := p.newPool(cluster, nil).offer(t, moves{staying: t.Assignment.Workers})
	freeHosts := map[string]bool{}
	for _, n := range o.nodes {
		if n.slots() > 0 {
			freeHosts[n.Host] = true
		}
	}
	for _, w := range t.Assignment.Workers {
		delete(freeHosts, w.Host)
	}
	return o.size(), len(freeHosts)
}

// Shortfall says why t has fewer workers than it asked for, or cannot leave a host that it should. Otherwise it returns "".
func (p Policy) Shortfall(t zkstate.TopologyState, cluster *zkstate.Cluster) string {
	has, asked := len(t.Assignment.Workers), t.Topology.WantedWorkers
	if t.Topology.Status == zkstate.Killed || t.Topology.Status == zkstate.Rebalancing {
		return ""
	}
	if host := hostToLeave(t, cluster); host != "" {
		if obstacle := p.Obstacle(t, cluster); obstacle != "" {
			return fmt.Sprintf("cannot leave %s, which is out of service: %s; it moves when there is room", host, obstacle)
		}
	}
	switch {
	case has >= asked:
		return ""
	case has == t.Topology.Executors():
		return fmt.Sprintf("running on %d of %d workers: it has no more executors than that", has, asked)
	}
	o := p.newPool(cluster, nil).offer(t, moves{leaving: t.Assignment.Workers})
	if has > 0 {
		reason := o.whyFewSlots(t)
		if !o.demand.isForSlotsAlone() && o.size() > has {
			reason = "the supervisors that have free slots lack the resources"
		}
		return fmt.Sprintf("running on %d of %d workers: %s; it spreads out when more appear", has, asked, reason)
	}
	waiting, until := "waiting", "a slot appears"
	if t.Assignment.EvictedBy != "" {
		waiting = fmt.Sprintf("evicted for %s and waiting", t.Assignment.EvictedBy)
	}
	if !o.demand.isForSlotsAlone() {
		until = "there is room"
	}
	return fmt.Sprintf("%s, with 0 of %d workers: %s; it starts when %s", waiting, o.workersAsked(t.Topology), o.obstacle(t), until)
}

func (o offer) workersAsked(t zkstate.Topology) int {
	return max(t.WantedWorkers, o.demand.leastWorkers())
}

// hostToLeave returns a host of t's that is out of service, or "".
func hostToLeave(t zkstate.TopologyState, cluster *zkstate.Cluster) string {
	closed := map[string]bool{}
	for _, s := range cluster.Supervisors {
		if !s.InService() {
			closed[s.ID] = true
		}
	}
	for _, w := range t.Assignment.Workers {
		if closed[w.SupervisorID] || cluster.Drains.Has(w.Host) {
			return w.Host
		}
	}
	return ""
}

// Obstacle says why t could not be placed afresh, or returns "" if it could.
func (p Policy) Obstacle(t zkstate.TopologyState, cluster *zkstate.Cluster) string {
	o := p.newPool(cluster, nil).offer(t, moves{leaving: t.Assignment.Workers})
	if len(o.whole(t)) > 0 {
		return ""
	}
	return o.obstacle(t)
}

// obstacle says what the offer lacks, and how much of it, for all of t to be placed.
func (o offer) obstacle(t zkstate.TopologyState) string {
	slots, least := o.size(), o.demand.leastWorkers()
	if slots == 0 || o.demand.isForSlotsAlone() {
		return o.whyFewSlots(t)
	}
	lacks := shortages(o.demand.total, o.room())
	if slots < least {
		lacks = append(lacks, fmt.Sprintf("%d slot(s) (it needs %d, with %d free)", least-slots, least, slots))
	}
	if len(lacks) > 0 {
		return "it is short of " + strings.Join(lacks, ", and of ")
	}
	for i, c := range o.demand.components {
		if lacks := o.shortagesOfNearest(o.demand.each[i]); len(lacks) > 0 {
			return fmt.Sprintf("no supervisor has room for one executor of %q, and the nearest is short of %s", c.ID, strings.Join(lacks, ", and of "))
		}
	}
	wanted := o.workersWanted(t.Topology)
	left := o.pack(executorsOf(t.Topology), o.picker(nil, true), wanted).left
	if len(left) == 0 {
		return "it is about to be placed"
	}
	reason := fmt.Sprintf("what is free is scattered over the supervisors, so %d executor(s) are short of %s", len(left), o.demand.sum(left))
	if !o.demand.sizesWorkers && wanted < min(slots, t.Topology.Executors()) {
		reason += fmt.Sprintf(", unless %s is raised", config.Workers.Name)
	}
	return reason
}

// shortages describes each resource of which room has less than need.
func shortages(need, room resource.Amounts) (lacks []string) {
	missing := need.Beyond(room)
	for _, name := range missing.Names() {
		lacks = append(lacks, fmt.Sprintf("%s (it needs %s, with %s free)",
			resource.Describe(name, missing.Map()[name]), resource.Figure(need.Map()[name]), resource.Figure(room.Map()[name])))
	}
	return lacks
}

// shortagesOfNearest is [shortages] for the node with a slot that comes nearest to having need.
func (o offer) shortagesOfNearest(need resource.Amounts) []string {
	var nearest resource.Amounts
	most := -1.0
	for _, n := range o.nodes {
		if n.slots() == 0 {
			continue
		}
		if need.FitsIn(n.room) {
			return nil
		}
		room := n.room.Max(resource.Amounts{})
		if part := partOf(need, room); part > most {
			nearest, most = room, part
		}
	}
	return shortages(need, nearest)
}

func (o offer) whyFewSlots(t zkstate.TopologyState) string {
	all := o.pool.cluster.Supervisors
	supervisors := filter(all, zkstate.Supervisor.InService)
	platforms := t.Topology.Platforms
	suitable := filter(supervisors, func(s zkstate.Supervisor) bool { return hasPlatform(s, platforms) })
	switch {
	case len(all) == 0:
		return "no supervisor is running"
	case len(supervisors) == 0:
		return "every supervisor is drained or unhealthy"
	case t.Topology.Origin != nil && NoneKeepsState(supervisors):
		return NoStateRoute
	case o.pool.isIsolated(t):
		return o.pool.whyIsolatedLacksSlots(t)
	case len(o.pool.reserved) > 0:
		return "too few slots are free on machines that no isolated topology has"
	case t.Topology.Origin != nil && len(filter(suitable, keepsState)) < len(suitable):
		return "too few slots are free on supervisors that can keep checkpoints, which those of the first release cannot"
	case len(t.Topology.Blobs) > 0 && len(filter(suitable, fetchesBlobs)) < len(suitable):
		return "too few slots are free on supervisors that can fetch blobs, which those of the first release cannot"
	case len(suitable) < len(supervisors):
		return "too few slots are free on supervisors that run " + strings.Join(platforms, " or ")
	case needsOneBuild(t.Topology) && haveSeveralBuilds(supervisors):
		return "too few slots are free on supervisors that run one build of Gale, which a topology without Go code needs"
	case len(supervisors) < len(all):
		return "too few slots are free on supervisors that are neither drained nor unhealthy"
	}
	return "too few slots are free"
}

func (p *pool) whyIsolatedLacksSlots(t zkstate.TopologyState) string {
	wanted := p.policy.Isolated[t.Topology.Name]
	available := len(p.hostsToReserve(t))
	for _, id := range p.reserved {
		available += oneIf(id == t.ID)
	}
	switch {
	case available < wanted:
		return fmt.Sprintf("it is short of %d machine(s) (%s gives it %d, with %d available)",
			wanted-available, config.IsolatedMachines.Name, wanted, available)
	case p.awaitsStrangers(t):
		return "other topologies are still leaving its machines"
	}
	return fmt.Sprintf("the %d machine(s) that %s gives it have too few slots", wanted, config.IsolatedMachines.Name)
}
