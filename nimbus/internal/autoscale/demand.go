package autoscale

import (
	"slices"
	"time"
)

const (
	// catchUp is the time within which a source's backlog is to be cleared.
	catchUp = 2 * time.Minute
	// A spout that is held back for more than unmeasurable of its time has a backlog that it does not report, and would
	// take any capacity until that is gone. It is taken to offer blindScale times what it now emits.
	unmeasurable = 0.95
	blindScale   = 4
	// trickle stands for a rate of none, so that a bolt which finishes no tuples still follows its sources.
	trickle = 1e-9
)

// An assessment is the state of a topology over the latest window.
type assessment struct {
	Sample
	components []Component
	// saturated has the components with a task that has had little rest all through it.
	saturated map[string]bool
}

func assess(s Situation, window []Sample) assessment {
	a := assessment{Sample: mean(window), components: s.Components, saturated: map[string]bool{}}
	for _, c := range s.Components {
		load := a.Loads[c.ID]
		rests := func(s Sample) bool { return s.Loads[c.ID].Busiest < sustained }
		// A spout that sleeps for want of input looks busy too, so only a backlog that it does not clear shows that it is.
		isWork := !c.Spout || load.Backlog != nil && load.Backlog.Size > load.Rate*a.length().Seconds()/2 && offeredScale(load) > 1
		if isWork && load.Busiest >= saturated && !slices.ContainsFunc(window, rests) {
			a.saturated[c.ID] = true
		}
	}
	return a
}

func (a assessment) isBehind() bool { return len(a.saturated) > 0 || a.holdsSpoutsBack() }

func (a assessment) holdsSpoutsBack() bool {
	return slices.ContainsFunc(a.components, func(c Component) bool { return c.Spout && a.Loads[c.ID].Held >= heldBack })
}

// offeredScale is what a spout would emit if nothing held it back, as a multiple of what it does emit.
func offeredScale(spout Load) float64 {
	switch {
	case spout.Backlog != nil && spout.Rate > 0:
		arriving := max(0, spout.Rate+spout.Backlog.Growth)
		return (arriving + spout.Backlog.Size/catchUp.Seconds()) / spout.Rate
	case spout.Held > unmeasurable:
		return blindScale
	}
	return 1 / (1 - spout.Held)
}

// scales returns the load that each component would get, as a multiple of what it has. A spout goes as fast as it
// would like, or as the lowest of the limits on its tuples' way allows. One that no saturated task holds back stays
// as it is, since more tasks would not free it.
func (a assessment) scales(limits map[string]float64) map[string]float64 {
	scales, subscribers := map[string]float64{}, map[string][]string{}
	for _, c := range a.components {
		for _, source := range c.Sources {
			subscribers[source] = append(subscribers[source], c.ID)
		}
	}
	for _, c := range a.components {
		if !c.Spout {
			continue
		}
		way := reachable(c.ID, subscribers)
		scales[c.ID] = 1
		if slices.ContainsFunc(way, func(id string) bool { return a.saturated[id] }) {
			scales[c.ID] = offeredScale(a.Loads[c.ID])
		}
		for _, id := range way {
			if limit, isLimited := limits[id]; isLimited {
				scales[c.ID] = min(scales[c.ID], limit)
			}
		}
	}
	a.propagate(scales)
	return scales
}

// reachable lists a component and all that its tuples can lead to.
func reachable(id string, subscribers map[string][]string) []string {
	way, seen := []string{id}, map[string]bool{id: true}
	for i := 0; i < len(way); i++ {
		for _, next := range subscribers[way[i]] {
			if !seen[next] {
				seen[next] = true
				way = append(way, next)
			}
		}
	}
	return way
}

// propagate gives each bolt the mean of its sources' scales, weighted by the tuples that it gets from each. What comes
// back round a cycle follows what enters it, and so is left out.
func (a assessment) propagate(scales map[string]float64) {
	sources := map[string][]string{}
	for _, c := range a.components {
		sources[c.ID] = c.Sources
	}
	visiting := map[string]bool{}
	var scaleOf func(id string) (scale float64, isKnown bool)
	scaleOf = func(id string) (float64, bool) {
		if scale, isKnown := scales[id]; isKnown || visiting[id] {
			return scale, isKnown
		}
		visiting[id] = true
		load := a.Loads[id]
		var offered, observed float64
		for _, source := range sources[id] {
			if scale, isKnown := scaleOf(source); isKnown {
				weight := max(load.From[source], trickle)
				offered += scale * weight
				observed += weight
			}
		}
		if observed == 0 {
			return 0, false
		}
		// What arrives is what is executed, and what the queue gains. A loss counts too, or tuples that only move from one
		// queue to the next would multiply the load at each.
		arriving := max(0, 1+load.QueueGrowth/max(load.Rate, 1))
		scales[id] = offered / observed * arriving
		return scales[id], true
	}
	for _, c := range a.components {
		clear(visiting)
		if _, isKnown := scaleOf(c.ID); !isKnown {
			scales[c.ID] = 1
		}
	}
}
