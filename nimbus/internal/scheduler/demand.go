package scheduler

import (
	"cmp"
	"maps"
	"math"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/zkstate"
)

// Storm's figures for an executor that names none, which only the resource-aware scheduler assumes.
const defaultCPU, defaultHeapMB = 10, 128

// leastHeapMB is what a worker needs to run at all, however little its executors have asked for.
const leastHeapMB = 64

// A demand is what a topology's executors ask for under a policy.
type demand struct {
	zkstate.Demand
	components []zkstate.Component
	// each is for one executor, in the order of components.
	each  []resource.Amounts
	total resource.Amounts
	// sizesWorkers says that a worker holds only what fits in its heap, and that there are as many as that takes.
	sizesWorkers bool
}

func (p Policy) demandOf(shape zkstate.Shape) demand {
	d := demand{Demand: shape.Demand, components: shape.Components, sizesWorkers: p.ResourceAware}
	d.HeapMB = cmp.Or(d.HeapMB, config.WorkerMemoryMB.Get(nil))
	for _, c := range shape.Components {
		request := resource.Map{}
		if p.ResourceAware {
			request = resource.Map{resource.CPU: defaultCPU, resource.OnHeap: min(defaultHeapMB, d.HeapMB)}
		}
		maps.Copy(request, d.Requests[c.ID])
		each := request.Amounts()
		d.each = append(d.each, each)
		d.total = d.total.Plus(each.Times(c.Executors))
	}
	return d
}

// isForSlotsAlone reports whether any free slot will do for any of the executors.
func (d demand) isForSlotsAlone() bool { return d.total.IsZero() && !d.sizesWorkers }

// componentOf returns the place of an executor's component.
func (d demand) componentOf(executor graph.Range) int {
	return zkstate.Shape{Components: d.components}.ComponentIndex(executor.First)
}

func (d demand) of(executor graph.Range) resource.Amounts { return d.each[d.componentOf(executor)] }

func (d demand) sum(executors []graph.Range) (sum resource.Amounts) {
	if d.total.IsZero() {
		return sum
	}
	for _, executor := range executors {
		sum = sum.Plus(d.of(executor))
	}
	return sum
}

// allows reports whether one worker may run these executors, which are in order and together need so much.
func (d demand) allows(executors []graph.Range, need resource.Amounts) bool {
	switch {
	case !d.sizesWorkers || len(executors) == 1:
		return true
	case d.OneExecutor:
		return false
	case d.OneComponent && d.componentOf(executors[0]) != d.componentOf(executors[len(executors)-1]):
		return false
	}
	return resource.Amounts{MemoryMB: need.OnHeapMB()}.FitsIn(resource.Amounts{MemoryMB: d.HeapMB})
}

// leastWorkers is a number of workers below which the executors cannot fit.
func (d demand) leastWorkers() int {
	if !d.sizesWorkers {
		return 1
	}
	heaps := func(need resource.Amounts) int { return max(1, int(math.Ceil(need.OnHeapMB()/d.HeapMB-1e-9))) }
	var executors, apart int
	for i, c := range d.components {
		executors += c.Executors
		apart += heaps(d.each[i].Times(c.Executors))
	}
	switch {
	case d.OneExecutor:
		return executors
	case d.OneComponent:
		return min(apart, executors)
	}
	return min(heaps(d.total), executors)
}

// heapFor is the [zkstate.Worker.HeapMB] of a worker with these executors.
func (d demand) heapFor(executors []graph.Range) float64 {
	if !d.sizesWorkers {
		return 0
	}
	return min(max(d.sum(executors).OnHeapMB(), leastHeapMB), d.HeapMB)
}

// Usage is what one topology asks for, and what it has.
type Usage struct {
	Requested, Assigned resource.Amounts
	// Components has what one executor asks for, by id. Workers are in the order of the assignment's.
	Components map[string]resource.Amounts
	Workers    []resource.Amounts
}

// UsageOf adds up t's resources. A worker whose executors ask for no heap has the whole of its setting.
func (p Policy) UsageOf(t zkstate.TopologyState) Usage {
	d := p.demandOf(t.Topology.Shape)
	u := Usage{Requested: d.total, Components: make(map[string]resource.Amounts, len(d.components))}
	for i, c := range d.components {
		u.Components[c.ID] = d.each[i]
	}
	for _, w := range t.Assignment.Workers {
		assigned := d.sum(w.Executors)
		if assigned.OnHeapMB() == 0 {
			assigned.MemoryMB += cmp.Or(w.HeapMB, d.HeapMB)
		}
		u.Workers = append(u.Workers, assigned)
		u.Assigned = u.Assigned.Plus(assigned)
	}
	return u
}

// Loads returns, by supervisor's id, what the executors that are assigned to it have asked for.
func (p Policy) Loads(cluster *zkstate.Cluster) map[string]resource.Amounts {
	loads := map[string]resource.Amounts{}
	for _, t := range cluster.Topologies {
		p.demandOf(t.Topology.Shape).addTo(loads, t.Assignment.Workers)
	}
	return loads
}

// addTo adds what workers need to the loads of their supervisors.
func (d demand) addTo(loads map[string]resource.Amounts, workers []zkstate.Worker) {
	if d.total.IsZero() {
		return
	}
	for _, w := range workers {
		loads[w.SupervisorID] = loads[w.SupervisorID].Plus(d.sum(w.Executors))
	}
}
