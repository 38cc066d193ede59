package scheduler

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/zkstate"
)

// A packing fills workers unevenly, for executors that do not fit when they are dealt evenly. It is the heuristic
// "first fit, decreasing", so it may miss a fit that leaves almost nothing free.
type packing struct {
	demand demand
	picker *picker
	bins   []*bin
	// left are the executors that found no room.
	left []graph.Range
}

// A bin is a worker that is being filled.
type bin struct {
	zkstate.Worker
	on   *candidate
	need resource.Amounts
}

// packSomehow tries the nodes that the topology prefers, and then the largest. It returns no workers if both fail.
func (o offer) packSomehow(executors []graph.Range, existing []zkstate.Worker, wanted int) []zkstate.Worker {
	for _, largestFirst := range []bool{false, true} {
		p := o.pack(executors, o.picker(existing, largestFirst), wanted)
		if len(p.left) == 0 {
			p.spread(wanted)
			return p.workers()
		}
	}
	return nil
}

// pack uses more than the wanted number of workers only if the demand sizes them.
func (o offer) pack(executors []graph.Range, from *picker, wanted int) *packing {
	p := &packing{demand: o.demand, picker: from}
	byComponent := make([][]graph.Range, len(o.demand.components))
	for _, executor := range executors {
		i := o.demand.componentOf(executor)
		byComponent[i] = append(byComponent[i], executor)
	}
	byComponent = slices.DeleteFunc(byComponent, func(alike []graph.Range) bool { return len(alike) == 0 })
	room := o.room()
	slices.SortStableFunc(byComponent, func(a, b []graph.Range) int {
		needA, needB := o.demand.of(a[0]), o.demand.of(b[0])
		return cmp.Or(cmp.Compare(len(needB.Named), len(needA.Named)), cmp.Compare(weight(needB, room), weight(needA, room)))
	})
	for _, alike := range byComponent {
		p.addAlike(alike, wanted)
	}
	return p
}

// weight is the largest fraction that need takes of any resource in room.
func weight(need, room resource.Amounts) (heaviest float64) {
	has := room.Map()
	for name, amount := range need.Map() {
		if amount > 0 {
			heaviest = max(heaviest, amount/has[name])
		}
	}
	return heaviest
}

// addAlike places executors of one component. A bin that refuses one would refuse all, so it is not asked again.
func (p *packing) addAlike(executors []graph.Range, wanted int) {
	need := p.demand.of(executors[0])
	for _, b := range p.bins {
		executors = p.fill(b, executors, need)
	}
	for len(executors) > 0 && (len(p.bins) < wanted || p.demand.sizesWorkers) {
		b := p.open(executors[:1], need)
		if b == nil {
			break
		}
		executors = p.fill(b, executors[1:], need)
	}
	p.left = append(p.left, executors...)
}

// fill adds executors, each of which has that need, for as long as they fit. It returns the rest.
func (p *packing) fill(b *bin, executors []graph.Range, need resource.Amounts) []graph.Range {
	for len(executors) > 0 && need.FitsIn(b.on.room) {
		joined, joinedNeed := append(b.Executors, executors[0]), b.need.Plus(need) //nolint:gocritic // b keeps its own if it refuses
		if !p.demand.allows(joined, joinedNeed) {
			break
		}
		b.Executors, b.need = joined, joinedNeed
		b.on.room = b.on.room.Minus(need)
		executors = executors[1:]
	}
	return executors
}

// open adds a bin with executors that together have that need, or returns nil.
func (p *packing) open(executors []graph.Range, need resource.Amounts) *bin {
	w, on := p.picker.pick(need)
	if on == nil {
		return nil
	}
	w.Executors = slices.Clone(executors)
	b := &bin{Worker: w, on: on, need: need}
	p.bins = append(p.bins, b)
	return b
}

// spread halves the bins, the fullest first, until there are as many as wanted or none can be halved.
func (p *packing) spread(wanted int) {
	for before := 0; before < len(p.bins); {
		before = len(p.bins)
		fullestFirst := slices.SortedStableFunc(slices.Values(p.bins), func(a, b *bin) int {
			return cmp.Compare(len(b.Executors), len(a.Executors))
		})
		for _, b := range fullestFirst {
			if len(p.bins) < wanted && len(b.Executors) > 1 {
				p.halve(b)
			}
		}
	}
}

func (p *packing) halve(b *bin) {
	halves := dealHands(b.Executors, 2)
	moved := p.demand.sum(halves[1])
	b.on.room = b.on.room.Plus(moved)
	p.picker.reconsider()
	if p.open(halves[1], moved) == nil {
		b.on.room = b.on.room.Minus(moved)
		return
	}
	b.Executors, b.need = halves[0], b.need.Minus(moved)
}

func (p *packing) workers() []zkstate.Worker {
	workers := make([]zkstate.Worker, len(p.bins))
	for i, b := range p.bins {
		slices.SortFunc(b.Executors, func(x, y graph.Range) int { return cmp.Compare(x.First, y.First) })
		workers[i] = b.Worker
	}
	return workers
}
