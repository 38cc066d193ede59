package window

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/topology"
)

// A timeline has the open windows on one axis: time, for all keys together, or the count of one key's tuples.
type timeline[A any] struct {
	// reached is the position up to which windows have fired.
	reached int64
	// slots are in order of end.
	slots []*slot[A]
}

// A slot has the windows with one end.
type slot[A any] struct {
	end   int64
	byKey map[string]*pane[A]
	// panes are in order of their first tuples, so that the same input gives the same output.
	panes []*pane[A]
}

// A pane is one key's window.
type pane[A any] struct {
	total   A
	members []*topology.Tuple
	// leaving are the members that are in no later window.
	leaving []*topology.Tuple
}

// slot returns the slot with that end, which it adds if need be.
func (t *timeline[A]) slot(end int64) *slot[A] {
	i, found := slices.BinarySearchFunc(t.slots, end, func(s *slot[A], end int64) int { return cmp.Compare(s.end, end) })
	if !found {
		t.slots = slices.Insert(t.slots, i, &slot[A]{end: end, byKey: map[string]*pane[A]{}})
	}
	return t.slots[i]
}

func (s *slot[A]) add(key []byte, in *topology.Tuple, fold func(A, *topology.Tuple) (A, error)) (*pane[A], error) {
	p := s.byKey[string(key)]
	if p == nil {
		p = new(pane[A])
	}
	total, err := fold(p.total, in)
	if err != nil {
		return nil, err
	}
	if p.members == nil {
		s.byKey[string(key)], s.panes = p, append(s.panes, p)
	}
	p.total, p.members = total, append(p.members, in)
	return p, nil
}

// advance moves on to position, and gives fire each window that ends by then.
func (t *timeline[A]) advance(position int64, fire func(end int64, p *pane[A])) {
	t.reached = max(t.reached, position)
	for len(t.slots) > 0 && t.slots[0].end <= t.reached {
		due := t.slots[0]
		t.slots[0], t.slots = nil, t.slots[1:]
		for _, p := range due.panes {
			fire(due.end, p)
		}
	}
}

// held yields each tuple once.
func (t *timeline[A]) held(yield func(*topology.Tuple) bool) {
	for _, s := range t.slots {
		for _, p := range s.panes {
			for _, tuple := range p.leaving {
				if !yield(tuple) {
					return
				}
			}
		}
	}
}
