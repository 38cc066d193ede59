package keyed

// fanOut is the children of a node in the heap. Four are in one line of the processor's cache.
const fanOut = 4

// alarms is a heap of the cells of timers that are set. Equal times are not ordered, so that many timers of one time, as
// at the end of a window, are added and removed without moving any other.
type alarms struct {
	cells *slab
	nodes []alarmNode
}

// An alarmNode repeats its cell's order, so that comparing reads no cell.
type alarmNode struct {
	order uint64
	ref   ref
}

// first returns nil if there is none.
func (h *alarms) first() *cell {
	if len(h.nodes) == 0 {
		return nil
	}
	return h.cells.at(h.nodes[0].ref)
}

func (h *alarms) add(e *cell) {
	n := alarmNode{alarmIn(e).order, e.own}
	h.nodes = append(h.nodes, n)
	h.put(h.raiseGap(len(h.nodes)-1, n.order), n)
}

// remove does nothing if e is not in h.
func (h *alarms) remove(e *cell) {
	if alarmIn(e).rank == 0 {
		return
	}
	gap, last := alarmIn(e).rank-1, h.nodes[len(h.nodes)-1]
	alarmIn(e).rank = 0
	h.nodes = h.nodes[:len(h.nodes)-1]
	if gap < len(h.nodes) {
		gap = h.raiseGap(gap, last.order)
		h.put(h.lowerGap(gap, last.order), last)
	}
}

func (h *alarms) put(place int, n alarmNode) {
	h.nodes[place] = n
	alarmIn(h.cells.at(n.ref)).rank = place + 1
}

// raiseGap moves an empty place up past the nodes that are later than order, and returns where it then is.
func (h *alarms) raiseGap(gap int, order uint64) int {
	for gap > 0 {
		parent := (gap - 1) / fanOut
		if h.nodes[parent].order <= order {
			break
		}
		h.put(gap, h.nodes[parent])
		gap = parent
	}
	return gap
}

// lowerGap moves an empty place down past the nodes that are earlier than order, and returns where it then is.
func (h *alarms) lowerGap(gap int, order uint64) int {
	for {
		earliest, least := gap, order
		firstChild := gap*fanOut + 1
		for child := firstChild; child < min(firstChild+fanOut, len(h.nodes)); child++ {
			if h.nodes[child].order < least {
				earliest, least = child, h.nodes[child].order
			}
		}
		if earliest == gap {
			return gap
		}
		h.put(gap, h.nodes[earliest])
		gap = earliest
	}
}

// follow takes the refs that [slab.pack] has returned, and frees the room that h no longer needs.
func (h *alarms) follow(moved []ref) {
	nodes := make([]alarmNode, len(h.nodes))
	for i, n := range h.nodes {
		nodes[i] = alarmNode{n.order, moved[n.ref]}
	}
	h.nodes = nodes
}
