package keyed

// fanOut is the children of a node in the heap. Four are in one line of the processor's cache.
const fanOut = 4

// alarms is a heap of the cells of timers that are set.
//
// Many timers often have one time, as at the end of a window. Those are linked behind the one that is in the heap, through
// the cells' previous and next, so that they are added and removed without touching the heap.
type alarms struct {
	cells *slab
	nodes []alarmNode
	// recent has cells that were lately put in the heap, by a hash of their order. They may have left it since.
	recent [1 << recentBits]ref
}

const recentBits = 6

// An alarmNode repeats its cell's order, so that comparing reads no cell.
type alarmNode struct {
	order uint64
	ref   ref
}

// firstOrder returns 0 if there is none.
func (h *alarms) firstOrder() uint64 {
	if len(h.nodes) == 0 {
		return 0
	}
	return h.nodes[0].order
}

// first returns a cell that has the first order. There must be one.
func (h *alarms) first() *cell {
	e := h.cells.at(h.nodes[0].ref)
	if e.next != 0 {
		return h.cells.at(e.next)
	}
	return e
}

func (h *alarms) add(e *cell) {
	order := alarmIn(e).order
	recent := &h.recent[order*0x9e3779b97f4a7c15>>(64-recentBits)]
	if *recent != 0 {
		if head := h.cells.at(*recent); alarmIn(head).rank != 0 && alarmIn(head).order == order {
			h.linkAfter(head, e)
			return
		}
	}
	*recent = e.own
	n := alarmNode{order, e.own}
	h.nodes = append(h.nodes, n)
	h.put(h.raiseGap(len(h.nodes)-1, order), n)
}

func (h *alarms) linkAfter(head, e *cell) {
	e.previous, e.next = head.own, head.next
	if head.next != 0 {
		h.cells.at(head.next).previous = e.own
	}
	head.next = e.own
}

// remove does nothing if e is not in h.
func (h *alarms) remove(e *cell) {
	previous, next, rank := e.previous, e.next, alarmIn(e).rank
	e.previous, e.next, alarmIn(e).rank = 0, 0, 0
	if next != 0 {
		h.cells.at(next).previous = previous
	}
	switch {
	case previous != 0:
		h.cells.at(previous).next = next
	case next != 0:
		h.put(rank-1, alarmNode{h.nodes[rank-1].order, next})
	case rank != 0:
		h.closeGap(rank - 1)
	}
}

func (h *alarms) closeGap(gap int) {
	last := h.nodes[len(h.nodes)-1]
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
	clear(h.recent[:])
}
