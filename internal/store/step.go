package store

import (
	"math"
	"slices"

	"github.com/galestream/gale/internal/keyspace"
)

// A merge replaces neighbouring layers of a stack with one. A long one goes in steps, each of which takes the lowest hashes
// that are left. Its inputs' files are then freed as it goes, so the disk need not hold the state twice.
type merge struct {
	stack *stack
	// layers are the inputs, the newest first, without what earlier steps have taken.
	layers []*layer
	// done is the output of the earlier steps. Unless it has no pieces, it is in the stack just below the layers.
	done *layer
	// upTo is the last hash of the present step.
	upTo uint64
	// toBottom is set if no layer is older, so that there is nothing for a tombstone to hide.
	toBottom bool
}

func newMerge(s *stack, layers []*layer, toBottom bool) *merge {
	done := &layer{after: layers[0].after, since: layers[len(layers)-1].since}
	for _, l := range layers {
		done.hiding += l.hiding
	}
	return &merge{stack: s, layers: layers, done: done, upTo: math.MaxUint64, toBottom: toBottom}
}

// pieces returns the merge's inputs, the newest first.
func (m *merge) pieces() []*piece {
	var pieces []*piece
	for _, l := range m.layers {
		pieces = append(pieces, l.pieces...)
	}
	return pieces
}

func (m *merge) isInHashOrder() bool {
	return !slices.ContainsFunc(m.pieces(), func(p *piece) bool { return !p.isInHashOrder() })
}

// planStep chooses the hashes that have about that many bytes, or all if the tables are not in order of hash.
func (m *merge) planStep(bytes int64) {
	m.upTo = math.MaxUint64
	var total int64
	first, last := uint64(math.MaxUint64), uint64(0)
	for _, p := range m.pieces() {
		total += p.Bytes
		first, last = min(first, p.FirstHash), max(last, p.LastHash)
	}
	if steps := total / bytes; steps > 1 && m.isInHashOrder() {
		m.upTo = first + (last-first)/uint64(steps)
	}
}

// walk returns the present step's input.
func (m *merge) walk() walk {
	var w walk
	for _, p := range m.pieces() {
		if taken := p.cut(keyspace.Range{Last: m.upTo}); taken != nil {
			w.addPiece(taken, p.reader.Stream(), &Key{Hash: taken.FirstHash})
		}
	}
	return w
}

// endStep puts the step's output in the place of its input, and returns the pieces of which nothing is left. The caller
// holds the lock.
func (m *merge) endStep(output []*piece) (spent []*piece) {
	before := m.inStack()
	var rest []*layer
	for _, l := range m.layers {
		shorter := *l
		shorter.pieces = nil
		for _, p := range l.pieces {
			if p.LastHash <= m.upTo {
				spent = append(spent, p)
				continue
			}
			left := p.cut(keyspace.Range{First: m.upTo + 1, Last: math.MaxUint64})
			p.file.used -= p.Bytes - left.Bytes
			shorter.pieces = append(shorter.pieces, left)
		}
		if len(shorter.pieces) > 0 {
			rest = append(rest, &shorter)
		}
	}
	done := *m.done
	done.pieces, done.merging = slices.Concat(done.pieces, output), len(rest) > 0
	m.layers, m.done = rest, &done
	m.stack.replace(before, m.inStack()...)
	return spent
}

// inStack returns the layers that belong to m.
func (m *merge) inStack() []*layer {
	if len(m.done.pieces) == 0 {
		return m.layers
	}
	return append(slices.Clip(m.layers), m.done)
}
