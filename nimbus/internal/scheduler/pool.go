package scheduler

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/zkstate"
)

// A Slot goes by its address: two supervisors on one host cannot both use a port.
type Slot struct {
	host string
	port int
}

// SlotOf returns the slot that w is in.
func SlotOf(w zkstate.Worker) Slot { return Slot{w.Host, w.Port} }

// Shunned has the slots that topologies are to keep off, by the id of the [zkstate.Dist] that failed in them.
type Shunned map[string][]Slot

// A pool is the cluster's slots.
type pool struct {
	// supervisors are newest first, so that one takes over the ports of a predecessor whose session lingers.
	supervisors []zkstate.Supervisor
	byID        map[string]zkstate.Supervisor
	taken       map[Slot]bool
	shunned     Shunned
}

func newPool(cluster *zkstate.Cluster, shunned Shunned) *pool {
	p := &pool{byID: map[string]zkstate.Supervisor{}, taken: map[Slot]bool{}, shunned: shunned}
	p.supervisors = slices.SortedStableFunc(slices.Values(cluster.Supervisors), func(a, b zkstate.Supervisor) int {
		return b.Started.Compare(a.Started)
	})
	for _, s := range cluster.Supervisors {
		p.byID[s.ID] = s
	}
	for _, t := range cluster.Topologies {
		for _, w := range t.Assignment.Workers {
			p.taken[SlotOf(w)] = true
		}
	}
	return p
}

func (p *pool) hasSupervisor(w zkstate.Worker) bool {
	_, present := p.byID[w.SupervisorID]
	return present
}

func (p *pool) shunnedBy(t zkstate.TopologyState) []Slot {
	return p.shunned[zkstate.DistID(t.ID, t.Assignment.Revision)]
}

// withdrawn reports whether w's supervisor has come back without w's slot.
func (p *pool) withdrawn(w zkstate.Worker, shape zkstate.Shape) bool {
	s, present := p.byID[w.SupervisorID]
	return present && (s.Host != w.Host || !slices.Contains(s.Ports, w.Port) || !canRun(s, shape))
}

func canRun(s zkstate.Supervisor, shape zkstate.Shape) bool {
	return hasPlatform(s, shape.Platforms) && (shape.Origin == nil || keepsState(s)) && (len(shape.Blobs) == 0 || fetchesBlobs(s))
}

// hasPlatform takes no platforms to mean any: the supervisor's own executable is then the worker.
func hasPlatform(s zkstate.Supervisor, platforms []string) bool {
	return len(platforms) == 0 || slices.Contains(platforms, s.Platform)
}

// An offer is the slots that one topology can have, by supervisor.
type offer struct {
	pool  *pool
	nodes []*node
	// build is that of all the nodes, if the topology needs them to have one.
	build string
	// homes are the hosts that have the files of its state.
	homes []string
}

type node struct {
	zkstate.Supervisor
	// free ports come first. A suspect one is where the topology has just lost a worker, or beside a slot that it shuns.
	free, suspect []int
}

// offer has the slots that are not taken, and those of t's own workers that are leaving or lost.
func (p *pool) offer(t zkstate.TopologyState, staying, leaving, lost []zkstate.Worker) offer {
	own, suspects, shunned := slotsOf(slices.Concat(leaving, lost)), slotsOf(lost), p.shunnedBy(t)
	o, offered := offer{pool: p, homes: homesOf(t)}, map[Slot]bool{}
	for _, s := range p.supervisors {
		n := &node{Supervisor: s}
		troubled := slices.ContainsFunc(shunned, func(slot Slot) bool { return slot.host == s.Host })
		for _, port := range slices.Sorted(slices.Values(s.Ports)) {
			slot := Slot{s.Host, port}
			switch {
			case offered[slot] || p.taken[slot] && !own[slot] || slices.Contains(shunned, slot):
			case suspects[slot] || troubled:
				n.suspect = append(n.suspect, port)
			default:
				n.free = append(n.free, port)
			}
			offered[slot] = true
		}
		if canRun(s, t.Topology.Shape) {
			o.nodes = append(o.nodes, n)
		}
	}
	if needsOneBuild(t.Topology) {
		return o.ofOneBuild(staying, workersWanted(t.Topology))
	}
	return o
}

func slotsOf(workers []zkstate.Worker) map[Slot]bool {
	slots := make(map[Slot]bool, len(workers))
	for _, w := range workers {
		slots[SlotOf(w)] = true
	}
	return slots
}

func (o offer) size() (slots int) {
	for _, n := range o.nodes {
		slots += len(n.free) + len(n.suspect)
	}
	return slots
}

// take picks count slots, each on the supervisor that has the fewest of the topology's workers, then on one with its
// state, and then on the one with the most room.
func (o offer) take(count int, existing []zkstate.Worker) []zkstate.Worker {
	share := map[string]int{}
	for _, w := range existing {
		share[w.SupervisorID]++
	}
	nodes := o.nodes
	workers := make([]zkstate.Worker, count)
	for i := range workers {
		nodes = slices.DeleteFunc(nodes, func(n *node) bool { return len(n.free)+len(n.suspect) == 0 })
		best := slices.MinFunc(nodes, func(a, b *node) int {
			return cmp.Or(
				cmp.Compare(min(len(b.free), 1), min(len(a.free), 1)),
				cmp.Compare(share[a.ID], share[b.ID]),
				cmp.Compare(o.distance(a), o.distance(b)),
				cmp.Compare(len(b.free), len(a.free)),
				cmp.Compare(a.ID, b.ID))
		})
		ports := &best.free
		if len(*ports) == 0 {
			ports = &best.suspect
		}
		workers[i] = zkstate.Worker{SupervisorID: best.ID, Host: best.Host, Port: (*ports)[0], Build: o.build}
		o.pool.taken[Slot{best.Host, (*ports)[0]}] = true
		*ports = (*ports)[1:]
		share[best.ID]++
	}
	if len(existing) == 0 {
		return inOrderOfHomes(workers, o.homes)
	}
	return workers
}
