package scheduler

import (
	"math"
	"slices"

	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/zkstate"
)

// An offer is the slots and the resources that one topology can have, by supervisor.
type offer struct {
	pool   *pool
	demand demand
	nodes  []*node
	// build is that of all the nodes, if the topology needs them to have one.
	build string
	// homes are the hosts that have the files of its state.
	homes []string
	// vacated is the part of each supervisor's load that the offer counts as gone.
	vacated map[string]resource.Amounts
}

type node struct {
	*zkstate.Supervisor
	// free ports come first. A suspect one is where the topology has just lost a worker, or beside a slot that it shuns.
	free, suspect []int
	// room is the resources that are left. It is negative if the supervisor offers less than it did.
	room resource.Amounts
}

func (n *node) slots() int { return len(n.free) + len(n.suspect) }

// isMeasured is false for a supervisor of the first release, which does not say what it has.
func (n *node) isMeasured() bool { return len(n.Resources) > 0 }

// unmeasured is the room of such a supervisor: its slots are its only limit, and it has no named resources.
var unmeasured = resource.Amounts{CPU: math.Inf(1), MemoryMB: math.Inf(1)}

// moves says what becomes of the workers that are in the way of a placement.
type moves struct {
	// staying, leaving and lost are the topology's own. A leaving worker's slot is as good as a free one.
	staying, leaving, lost []zkstate.Worker
	// victims give up all that they have.
	victims []zkstate.TopologyState
	// mayStay also offers the supervisors of the leaving workers that are out of service.
	mayStay bool
}

// offer has what is not taken, and what the moves set free.
func (p *pool) offer(t zkstate.TopologyState, m moves) offer {
	o := offer{pool: p, demand: p.policy.demandOf(t.Topology.Shape), homes: p.liveHomesOf(t)}
	gone := slices.Concat(m.leaving, m.lost)
	if !o.demand.total.IsZero() {
		o.vacated = p.vacatedBy(t.ID, gone, m.victims)
	}
	for _, victim := range m.victims {
		gone = append(gone, victim.Assignment.Workers...)
	}
	vacant, suspects, shunned := slotsOf(gone), slotsOf(m.lost), p.shunnedBy(t)
	open := p.hostsOpenTo(t, len(m.lost) > 0)
	offered := make(map[Slot]bool, len(p.taken))
	for _, s := range p.supervisors {
		n := &node{Supervisor: s}
		troubled := slices.ContainsFunc(shunned, func(slot Slot) bool { return slot.host == s.Host })
		for _, port := range slices.Sorted(slices.Values(s.Ports)) {
			slot := Slot{s.Host, port}
			switch {
			case offered[slot] || p.taken[slot] && !vacant[slot] || slices.Contains(shunned, slot):
			case suspects[slot] || troubled:
				n.suspect = append(n.suspect, port)
			default:
				n.free = append(n.free, port)
			}
			offered[slot] = true
		}
		isStayedOn := m.mayStay && slices.ContainsFunc(m.leaving, func(w zkstate.Worker) bool { return w.SupervisorID == s.ID })
		if (s.InService() || isStayedOn) && canRun(*s, t.Topology.Shape) && open(s.Host) {
			n.room = o.roomOf(n)
			o.nodes = append(o.nodes, n)
		}
	}
	if needsOneBuild(t.Topology) {
		return o.ofOneBuild(m.staying, o.workersWanted(t.Topology))
	}
	return o
}

// vacatedBy goes by the shapes that run, since a changing topology is offered room in the shape that is to come.
func (p *pool) vacatedBy(id string, own []zkstate.Worker, victims []zkstate.TopologyState) map[string]resource.Amounts {
	vacated := map[string]resource.Amounts{}
	if running := p.cluster.ByID(id); running != nil {
		p.policy.demandOf(running.Topology.Shape).addTo(vacated, own)
	}
	for _, victim := range victims {
		p.policy.demandOf(victim.Topology.Shape).addTo(vacated, victim.Assignment.Workers)
	}
	return vacated
}

func (o offer) roomOf(n *node) resource.Amounts {
	if o.demand.total.IsZero() || !n.isMeasured() {
		return unmeasured
	}
	return n.Resources.Amounts().Minus(o.pool.loads()[n.ID]).Plus(o.vacated[n.ID])
}

// workersWanted is topology.workers, or more if the executors cannot fit in so few.
func (o offer) workersWanted(t zkstate.Topology) int {
	return max(workersWanted(t), o.demand.leastWorkers())
}

// book keeps new workers' slots and resources from the rest of the plan. What was vacated for them and is not used
// stays booked too, since the assignment that frees it may never be written.
func (o offer) book(workers []zkstate.Worker) {
	for _, w := range workers {
		o.pool.taken[SlotOf(w)] = true
	}
	added := map[string]resource.Amounts{}
	o.demand.addTo(added, workers)
	for id, need := range added {
		loads := o.pool.loads()
		loads[id] = loads[id].Plus(need.Beyond(o.vacated[id]))
	}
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
		slots += n.slots()
	}
	return slots
}

// room adds up that of the nodes which have a slot. One without can run nothing more.
func (o offer) room() (room resource.Amounts) {
	for _, n := range o.nodes {
		if n.slots() > 0 {
			room = room.Plus(n.room.Max(resource.Amounts{}))
		}
	}
	return room
}
