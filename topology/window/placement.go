package window

import (
	"fmt"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/windowing"
	"github.com/galestream/gale/topology"
)

// This file works out from a bolt's groupings whom its windows belong to, and declares their state.

// A recipe is what a constructor was given. All instances share it, also if the user adds it as several bolts.
type recipe struct {
	spec   windowing.Spec
	fields []string
	// sides are a join's two inputs.
	sides    []Side
	canMerge bool
	declare  declareFunc

	mu sync.Mutex
	// placements are by the name of their table.
	placements map[string]*placement
}

// A placement is a recipe behind particular groupings.
type placement struct {
	owner owner
	// hashed has, for windows that belong to keys, the places in the key of the fields that the grouping goes by.
	hashed []int
	// tracked has an entry once the bolt has had a tuple that needs an ack. Its results then need acks too.
	tracked keyed.Table[bool]
	states  []topology.State
	open    func(*bolt) engine
}

// An owner is what a window stays with when tasks are added or removed.
type owner string

const (
	// The grouping sends all tuples of a window to the task that owns one hash: its key's, or 0 if the grouping is global.
	ownedByKey owner = "key"
	// Otherwise a window has whichever tuples its task is given, and the tasks cannot change.
	ownedByTask owner = "task"
)

// routedKey returns the fields whose equal values must meet in one task.
func (r *recipe) routedKey(source, stream string) []string {
	for _, side := range r.sides {
		if side.is(source, stream) {
			return side.Key
		}
	}
	return r.spec.Key
}

// windowKey returns the fields that give a tuple its windows. A join by count counts the tuples of all keys together.
func (r *recipe) windowKey(source, stream string) []string {
	if r.sides != nil && r.spec.Shape.Kind == windowing.Counted {
		return nil
	}
	return r.routedKey(source, stream)
}

// commonRouting returns the places in the key of the fields that every input is grouped by, or none if every grouping is
// global. It is not ok unless the inputs agree on that.
func commonRouting(inputs []topology.Input, keyOf func(source, stream string) []string) (places []int, ok bool) {
	for i, in := range inputs {
		if in.Grouping != string(graph.Fields) && in.Grouping != string(graph.Global) {
			return nil, false
		}
		var own []int
		for _, field := range in.Key {
			own = append(own, slices.Index(keyOf(in.Source, in.Stream), field))
		}
		if slices.Contains(own, -1) || i > 0 && !slices.Equal(own, places) {
			return nil, false
		}
		places = own
	}
	return places, true
}

// scattersKeys reports whether tuples with equal keys could reach different tasks, as far as the groupings show.
func (r *recipe) scattersKeys(inputs []topology.Input) bool {
	isOpaque := func(in topology.Input) bool {
		return slices.Contains([]graph.Grouping{graph.All, graph.Direct, graph.Custom}, graph.Grouping(in.Grouping))
	}
	if len(r.spec.Key) == 0 && r.sides == nil || slices.ContainsFunc(inputs, isOpaque) {
		return false
	}
	_, agree := commonRouting(inputs, r.routedKey)
	return !agree
}

// Place gives the builder the bolt's settings and its state, once its groupings are known.
func (r *recipe) Place(self topology.Node) (topology.Config, []topology.State) {
	if len(r.specProblems()) > 0 {
		return nil, nil // Check names them
	}
	p, conf := &placement{owner: ownedByKey}, topology.Config{}
	hashed, isKeyed := commonRouting(self.Inputs, r.windowKey)
	p.hashed = hashed
	tasks := 0
	if !isKeyed {
		p.owner, tasks = ownedByTask, self.Tasks
		conf[config.TaskKeys.Name] = config.FixedTaskKeys
	}
	if r.scattersKeys(self.Inputs) && self.Tasks == 1 {
		conf[config.OneTask.Name] = true // Check sees only the component's own settings, and the topology's may give it more
	}

	// The name changes with all that gives the stored windows their meaning, so a replace that would misread them is refused.
	meaning := fmt.Sprintf("%q %q %q %s %d %d", r.spec.Key, r.spec.TimeField, r.sides, p.owner, p.hashed, tasks)
	return conf, r.remember(fmt.Sprintf("%s%08x", windowing.BoltPrefix, uint32(xxh3.HashString(meaning))), p).states
}

// remember returns the placement of that name, which is p if it is the first.
func (r *recipe) remember(name string, p *placement) *placement {
	r.mu.Lock()
	defer r.mu.Unlock()
	table := name + ".tracked"
	if known := r.placements[table]; known != nil {
		return known
	}
	states, open := r.declare(name)
	p.tracked, p.open = keyed.NewTable[bool](table), open
	for _, state := range append(states, p.tracked) {
		p.states = append(p.states, state)
	}
	if r.placements == nil {
		r.placements = map[string]*placement{}
	}
	r.placements[table] = p
	return p
}

// placementOf returns that of a component which was built from r, or nil.
func (r *recipe) placementOf(c *graph.Component) *placement {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, state := range c.States {
		if p := r.placements[state.Name]; p != nil {
			return p
		}
	}
	return nil
}
