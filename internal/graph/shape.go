package graph

// A Shape says how a valid topology's components lead to one another.
type Shape struct {
	reaches map[string]map[string]bool
	// Cycle numbers, from 1, each set of components that feed one another. Components on no cycle are absent.
	Cycle map[string]int
	// Depth is the largest number of bolts that a tuple can pass through, counting each once.
	Depth int
}

// Reaches reports whether a tuple that from emits can lead to one that to receives.
func (s Shape) Reaches(from, to string) bool { return s.reaches[from][to] }

// Shape analyses t. Every worker derives the same numbers.
func (t *Topology) Shape() Shape {
	subscribers := map[string][]string{}
	for _, c := range t.Components {
		for _, input := range c.Inputs {
			subscribers[input.Source] = append(subscribers[input.Source], c.ID)
		}
	}
	shape := Shape{reaches: map[string]map[string]bool{}, Cycle: map[string]int{}}
	for _, c := range t.Components {
		shape.reaches[c.ID] = reachable(c.ID, subscribers)
	}
	members := map[int][]string{}
	for _, c := range t.sorted() {
		if shape.Cycle[c.ID] != 0 || !shape.Reaches(c.ID, c.ID) {
			continue
		}
		cycle := len(members) + 1
		for other := range shape.reaches[c.ID] {
			if shape.Reaches(other, c.ID) {
				shape.Cycle[other] = cycle
				members[cycle] = append(members[cycle], other)
			}
		}
	}

	lengths := map[string]int{}
	var length func(id string) int // of the longest path that starts at id, id included
	length = func(id string) int {
		if lengths[id] > 0 {
			return lengths[id]
		}
		group, onward := []string{id}, 0
		if cycle := shape.Cycle[id]; cycle != 0 {
			group = members[cycle]
		}
		for _, member := range group {
			for _, next := range subscribers[member] {
				if !shape.Reaches(next, id) {
					onward = max(onward, length(next))
				}
			}
		}
		lengths[id] = len(group) + onward
		return lengths[id]
	}
	for _, c := range t.Components {
		if !c.Spout {
			shape.Depth = max(shape.Depth, length(c.ID))
		}
	}
	return shape
}

func reachable(from string, subscribers map[string][]string) map[string]bool {
	reached := map[string]bool{}
	for frontier := []string{from}; len(frontier) > 0; frontier = frontier[1:] {
		for _, next := range subscribers[frontier[0]] {
			if !reached[next] {
				reached[next] = true
				frontier = append(frontier, next)
			}
		}
	}
	return reached
}
