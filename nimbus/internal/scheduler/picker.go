package scheduler

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"

	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/zkstate"
)

// A picker hands out the slots of an offer, best first. It works on a copy, so an attempt that fails costs nothing.
type picker struct {
	build string
	queue queue
	// tooSmall are out of the queue because they lack room for wanted, the latest request.
	tooSmall []*candidate
	wanted   resource.Amounts
}

// A candidate is a node with what the topology thinks of it. Of each figure, the lower is the better.
type candidate struct {
	node
	// smallness is 0 unless the picker was asked for the largest nodes first.
	smallness float64
	liking    int
	offRack   int
	// share is how many of the topology's workers it has.
	share int
	// distance is 0 if it has some of the topology's state.
	distance int
	// wasted is 1 if it has a named resource that the topology has no use for.
	wasted int
}

func (a *candidate) isBefore(b *candidate) bool {
	return cmp.Or(
		cmp.Compare(min(len(b.free), 1), min(len(a.free), 1)),
		cmp.Compare(a.smallness, b.smallness),
		cmp.Compare(a.liking, b.liking),
		cmp.Compare(a.offRack, b.offRack),
		cmp.Compare(a.share, b.share),
		cmp.Compare(a.distance, b.distance),
		cmp.Compare(a.wasted, b.wasted),
		cmp.Compare(len(b.free), len(a.free)),
		cmp.Compare(a.ID, b.ID)) < 0
}

// picker goes on from the workers that the topology keeps.
func (o offer) picker(existing []zkstate.Worker, largestFirst bool) *picker {
	shares := map[string]int{}
	for _, w := range existing {
		shares[w.SupervisorID]++
	}
	isHome := setOf(o.homes)
	rack := o.bestRack(existing, isHome)
	p := &picker{build: o.build}
	for _, n := range o.nodes {
		if n.slots() == 0 {
			continue
		}
		c := &candidate{
			node: *n, liking: o.likingFor(n), share: shares[n.ID], distance: oneIf(!isHome[n.Host]), wasted: oneIf(o.wouldWaste(n)),
			offRack: oneIf(o.demand.sizesWorkers && n.Rack != rack && !isHome[n.Host]),
		}
		if largestFirst {
			c.smallness = -partOf(o.demand.total, n.room)
		}
		p.queue = append(p.queue, c)
	}
	heap.Init(&p.queue)
	return p
}

// likingFor puts favoured hosts first, and unfavoured ones last. Just before those come the supervisors that cannot
// promise what is asked for.
func (o offer) likingFor(n *node) int {
	switch {
	case slices.Contains(o.demand.Favored, n.Host):
		return 0
	case slices.Contains(o.demand.Unfavored, n.Host):
		return 3
	case !n.isMeasured() && len(o.demand.Requests) > 0:
		return 2
	}
	return 1
}

func (o offer) wouldWaste(n *node) bool {
	for name, amount := range n.room.Named {
		if amount > 0 && o.demand.total.Named[name] == 0 {
			return true
		}
	}
	return false
}

// bestRack has most of the topology's workers, then most of its state, and then most free slots.
func (o offer) bestRack(existing []zkstate.Worker, isHome map[string]bool) string {
	workers, homes, slots := map[string]int{}, map[string]int{}, map[string]int{}
	for _, w := range existing {
		if s := o.pool.byID[w.SupervisorID]; s != nil {
			workers[s.Rack]++
		}
	}
	for _, n := range o.nodes {
		homes[n.Rack] += oneIf(isHome[n.Host])
		slots[n.Rack] += n.slots()
	}
	if len(slots) == 0 {
		return ""
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(slots)), func(a, b string) int {
		return cmp.Or(cmp.Compare(workers[a], workers[b]), cmp.Compare(homes[a], homes[b]), cmp.Compare(slots[a], slots[b]))
	})
}

// pick takes a slot, and need, from the best node that has both. That node is nil if there is none.
func (p *picker) pick(need resource.Amounts) (zkstate.Worker, *candidate) {
	if !p.wanted.FitsIn(need) {
		p.reconsider()
	}
	p.wanted = need
	for len(p.queue) > 0 && !need.FitsIn(p.queue[0].room) {
		p.tooSmall = append(p.tooSmall, p.queue[0])
		heap.Pop(&p.queue)
	}
	if len(p.queue) == 0 {
		return zkstate.Worker{}, nil
	}
	best := p.queue[0]
	ports := &best.free
	if len(*ports) == 0 {
		ports = &best.suspect
	}
	w := zkstate.Worker{SupervisorID: best.ID, Host: best.Host, Port: (*ports)[0], Build: p.build}
	*ports = (*ports)[1:]
	best.share++
	best.room = best.room.Minus(need)
	if best.slots() == 0 {
		heap.Pop(&p.queue)
	} else {
		heap.Fix(&p.queue, 0)
	}
	return w, best
}

// reconsider returns the nodes that were too small to the queue.
func (p *picker) reconsider() {
	for _, c := range p.tooSmall {
		heap.Push(&p.queue, c)
	}
	p.tooSmall = nil
}

// take picks count slots for a topology that asks for nothing else.
func (o offer) take(count int, existing []zkstate.Worker) []zkstate.Worker {
	p := o.picker(existing, false)
	workers := make([]zkstate.Worker, count)
	for i := range workers {
		workers[i], _ = p.pick(resource.Amounts{})
	}
	if len(existing) == 0 {
		return inOrderOfHomes(workers, o.homes)
	}
	return workers
}

// partOf is the fraction of need that room could hold.
func partOf(need, room resource.Amounts) float64 {
	part, has := 1.0, room.Map()
	for name, amount := range need.Map() {
		if amount > 0 {
			part = min(part, has[name]/amount)
		}
	}
	return part
}

// A queue is a [heap.Interface].
type queue []*candidate

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return (*q)[i].isBefore((*q)[j]) }
func (q *queue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *queue) Push(c any)         { *q = append(*q, c.(*candidate)) }

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
