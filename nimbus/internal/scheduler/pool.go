package scheduler

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/zkstate"
)

// An address identifies a slot: two supervisors on one host cannot both use a port.
type address struct {
	host string
	port int
}

// A pool is the cluster's slots.
type pool struct {
	// supervisors are newest first, so that one takes over the ports of a predecessor whose session lingers.
	supervisors []zkstate.Supervisor
	byID        map[string]zkstate.Supervisor
	taken       map[address]bool
}

func newPool(cluster *zkstate.Cluster) *pool {
	p := &pool{byID: map[string]zkstate.Supervisor{}, taken: map[address]bool{}}
	p.supervisors = slices.SortedStableFunc(slices.Values(cluster.Supervisors), func(a, b zkstate.Supervisor) int {
		return b.Started.Compare(a.Started)
	})
	for _, s := range cluster.Supervisors {
		p.byID[s.ID] = s
	}
	for _, t := range cluster.Topologies {
		for _, w := range t.Assignment.Workers {
			p.taken[address{w.Host, w.Port}] = true
		}
	}
	return p
}

func (p *pool) hasSupervisor(w zkstate.Worker) bool {
	_, present := p.byID[w.SupervisorID]
	return present
}

// withdrawn reports whether w's supervisor has come back without w's slot.
func (p *pool) withdrawn(w zkstate.Worker, platforms []string) bool {
	s, present := p.byID[w.SupervisorID]
	return present && (s.Host != w.Host || !slices.Contains(s.Ports, w.Port) || !slices.Contains(platforms, s.Platform))
}

// An offer is the slots that one topology can have, by supervisor.
type offer struct {
	pool  *pool
	nodes []*node
}

type node struct {
	zkstate.Supervisor
	// free ports come first. A suspect one is where the topology has just lost a worker.
	free, suspect []int
}

func (p *pool) offer(platforms []string, lost []zkstate.Worker) offer {
	suspects := map[address]bool{}
	for _, w := range lost {
		suspects[address{w.Host, w.Port}] = true
	}
	o, offered := offer{pool: p}, map[address]bool{}
	for _, s := range p.supervisors {
		n := &node{Supervisor: s}
		for _, port := range slices.Sorted(slices.Values(s.Ports)) {
			slot := address{s.Host, port}
			switch {
			case offered[slot]:
			case suspects[slot]:
				n.suspect = append(n.suspect, port)
			case !p.taken[slot]:
				n.free = append(n.free, port)
			}
			offered[slot] = true
		}
		if slices.Contains(platforms, s.Platform) {
			o.nodes = append(o.nodes, n)
		}
	}
	return o
}

func (o offer) size() (slots int) {
	for _, n := range o.nodes {
		slots += len(n.free) + len(n.suspect)
	}
	return slots
}

// take picks count slots, each on the supervisor that has the fewest of the topology's workers, and then the most room.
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
				cmp.Compare(len(b.free), len(a.free)),
				cmp.Compare(a.ID, b.ID))
		})
		ports := &best.free
		if len(*ports) == 0 {
			ports = &best.suspect
		}
		workers[i] = zkstate.Worker{SupervisorID: best.ID, Host: best.Host, Port: (*ports)[0]}
		o.pool.taken[address{best.Host, (*ports)[0]}] = true
		*ports = (*ports)[1:]
		share[best.ID]++
	}
	return workers
}
