package scheduler

import (
	"slices"

	"github.com/galestream/gale/internal/resource"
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

// A pool is the cluster's slots and resources, less what one plan has handed out so far.
type pool struct {
	policy  Policy
	cluster *zkstate.Cluster
	// supervisors are newest first, so that one takes over the ports of a predecessor whose session lingers.
	supervisors []*zkstate.Supervisor
	byID        map[string]*zkstate.Supervisor
	taken       map[Slot]bool
	shunned     Shunned
	// reserved has the id of the isolated topology that a host belongs to.
	reserved map[string]string
	// load is nil until [pool.loads] is called, since most plans place nothing.
	load map[string]resource.Amounts
}

func (p Policy) newPool(cluster *zkstate.Cluster, shunned Shunned) *pool {
	slots := &pool{
		policy: p, cluster: cluster, shunned: shunned,
		byID: make(map[string]*zkstate.Supervisor, len(cluster.Supervisors)), taken: map[Slot]bool{},
	}
	for i, s := range cluster.Supervisors {
		slots.byID[s.ID] = &cluster.Supervisors[i]
		slots.supervisors = append(slots.supervisors, &cluster.Supervisors[i])
	}
	slices.SortStableFunc(slots.supervisors, func(a, b *zkstate.Supervisor) int { return b.Started.Compare(a.Started) })
	for _, t := range cluster.Topologies {
		for _, w := range t.Assignment.Workers {
			slots.taken[SlotOf(w)] = true
		}
	}
	slots.reserveHosts()
	return slots
}

// loads is by supervisor's id.
func (p *pool) loads() map[string]resource.Amounts {
	if p.load == nil {
		p.load = p.policy.Loads(p.cluster)
	}
	return p.load
}

func (p *pool) hasSupervisor(w zkstate.Worker) bool { return p.byID[w.SupervisorID] != nil }

func (p *pool) shunnedBy(t zkstate.TopologyState) []Slot {
	return p.shunned[t.DistID()]
}

// withdrawn reports whether w's supervisor has come back without w's slot.
func (p *pool) withdrawn(w zkstate.Worker, shape zkstate.Shape) bool {
	s := p.byID[w.SupervisorID]
	return s != nil && (s.Host != w.Host || !slices.Contains(s.Ports, w.Port) || !canRun(*s, shape))
}

// isOutOfService reports whether w's host is drained, or its supervisor is unhealthy.
func (p *pool) isOutOfService(w zkstate.Worker) bool {
	s := p.byID[w.SupervisorID]
	return p.cluster.Drains.Has(w.Host) || s != nil && !s.InService()
}

// isMisplaced reports whether t has a worker where it would not be given one now. Such a worker runs on until the
// whole topology can move.
func (p *pool) isMisplaced(t zkstate.TopologyState) bool {
	return slices.ContainsFunc(t.Assignment.Workers, func(w zkstate.Worker) bool {
		return p.isOutOfService(w) || !p.mayUse(t, w.Host)
	})
}

func canRun(s zkstate.Supervisor, shape zkstate.Shape) bool {
	return hasPlatform(s, shape.Platforms) && (shape.Origin == nil || keepsState(s)) && (len(shape.Blobs) == 0 || fetchesBlobs(s))
}

// hasPlatform takes no platforms to mean any: the supervisor's own executable is then the worker.
func hasPlatform(s zkstate.Supervisor, platforms []string) bool {
	return len(platforms) == 0 || slices.Contains(platforms, s.Platform)
}
