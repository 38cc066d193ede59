package graph

import "slices"

// Paths say how a topology's components lead to one another. Making them, and each question, takes time in proportion
// to the graph.
type Paths struct {
	// subscribers and sources are each component's neighbours.
	subscribers, sources map[string][]string
	// Cycle numbers, from 1, each set of components that feed one another. Components on no cycle are absent.
	Cycle map[string]int
	// Level is the largest number of components that a tuple can have passed when it leaves a component, that one
	// included. A cycle counts with all its members, each once.
	Level map[string]int
	// Depth is the largest number of bolts that a tuple can pass through, counting each once.
	Depth int
}

// Paths analyses t. Every worker derives the same numbers.
func (t *Topology) Paths() Paths {
	p := Paths{subscribers: map[string][]string{}, sources: map[string][]string{}, Cycle: map[string]int{}, Level: map[string]int{}}
	var ids []string
	isSpout := map[string]bool{}
	for _, c := range t.sorted() {
		ids = append(ids, c.ID)
		isSpout[c.ID] = c.Spout
		for _, input := range c.Inputs {
			p.subscribers[input.Source] = append(p.subscribers[input.Source], c.ID)
			p.sources[c.ID] = append(p.sources[c.ID], input.Source)
		}
	}

	groupOf := map[string][]string{}
	boltsPassed := map[string]int{}
	for _, group := range p.groups(ids) {
		level := len(group) + p.highestAmongSources(group, p.Level)
		bolts := p.highestAmongSources(group, boltsPassed)
		if !isSpout[group[0]] {
			bolts += len(group)
		}
		for _, id := range group {
			groupOf[id], p.Level[id], boltsPassed[id] = group, level, bolts
		}
		p.Depth = max(p.Depth, bolts)
	}

	cycles := 0
	for _, id := range ids {
		isOnCycle := len(groupOf[id]) > 1 || slices.Contains(p.sources[id], id)
		if !isOnCycle || p.Cycle[id] != 0 {
			continue
		}
		cycles++
		for _, member := range groupOf[id] {
			p.Cycle[member] = cycles
		}
	}
	return p
}

func (p Paths) highestAmongSources(group []string, figures map[string]int) (highest int) {
	for _, id := range group {
		for _, source := range p.sources[id] {
			highest = max(highest, figures[source])
		}
	}
	return highest
}

// groups returns the strongly connected components, by Kosaraju's algorithm. Each comes after all that feed it.
func (p Paths) groups(ids []string) (groups [][]string) {
	var finished []string
	visited := map[string]bool{}
	for _, id := range ids {
		finished = walk(id, p.subscribers, visited, finished)
	}
	clear(visited)
	for _, id := range slices.Backward(finished) {
		if group := walk(id, p.sources, visited, nil); group != nil {
			groups = append(groups, group)
		}
	}
	return groups
}

// walk visits, depth first, all that id leads to and that is not yet visited. It appends each to order once it has
// visited all that lies beyond it.
func walk(id string, neighbours map[string][]string, visited map[string]bool, order []string) []string {
	if visited[id] {
		return order
	}
	visited[id] = true
	for _, next := range neighbours[id] {
		order = walk(next, neighbours, visited, order)
	}
	return append(order, id)
}

// Downstream returns the components that can receive what comes of a tuple that one of ids emits.
func (p Paths) Downstream(ids ...string) map[string]bool { return beyond(ids, p.subscribers) }

// Upstream returns the components whose tuples can lead to one that any of ids receives.
func (p Paths) Upstream(ids ...string) map[string]bool { return beyond(ids, p.sources) }

func beyond(ids []string, neighbours map[string][]string) map[string]bool {
	reached := map[string]bool{}
	for _, id := range ids {
		for _, next := range neighbours[id] {
			walk(next, neighbours, reached, nil)
		}
	}
	return reached
}

// SharesCycle reports whether two components feed one another, directly or not.
func (p Paths) SharesCycle(a, b string) bool { return p.Cycle[a] != 0 && p.Cycle[a] == p.Cycle[b] }
