package store

import (
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store/table"
)

// A piece is a table, as far as it counts for one stack.
type piece struct {
	manifest.Table
	file   *file // nil in a Reader
	reader *table.Reader
}

func positionOf(k *Key) manifest.Position { return manifest.Position{Order: k.Order, Hash: k.Hash} }

// mayHold reports whether p counts for k's hash, and k lies within p's bounds.
func (p *piece) mayHold(k *Key) bool {
	return p.Counts(k.Hash) && p.From.Compare(positionOf(k)) <= 0 && p.To.Compare(positionOf(k)) >= 0
}

func (p *piece) isInHashOrder() bool { return p.To.Order == 0 }

// cut returns p as it counts within r, or nil. The two share their reader.
func (p *piece) cut(r keyspace.Range) *piece {
	t, counts := p.Cut(r)
	if !counts {
		return nil
	}
	return &piece{Table: t, file: p.file, reader: p.reader}
}

// A layer is a buffer, or else pieces that have no key in common.
type layer struct {
	buffer *buffer
	pieces []*piece
	// after is the last checkpoint that does not include the layer.
	after int64
	// since is the after of the oldest layer that has been merged into this one, or else its own.
	since int64
	// hiding is at least the number of its entries that hide an older one.
	hiding int64
	// merging is guarded by Worker.mu. The rest never changes.
	merging bool
}

// layersOf makes a stack of the tables that count within r, the newest layer first. Tables of different earlier tasks share
// a layer, since their hashes differ.
func layersOf(tables []manifest.Table, r keyspace.Range, open func(manifest.Table) *piece) []*layer {
	byHeight := map[int][]*piece{}
	for _, t := range tables {
		if cut, counts := t.Cut(r); counts {
			byHeight[t.Layer] = append(byHeight[t.Layer], open(cut))
		}
	}
	var layers []*layer
	for _, height := range slices.Backward(slices.Sorted(maps.Keys(byHeight))) {
		l := &layer{pieces: byHeight[height], after: math.MinInt64, since: math.MinInt64}
		for _, p := range l.pieces {
			l.hiding += p.Entries
		}
		layers = append(layers, l)
	}
	return layers
}

// A stack is one state of one task.
type stack struct {
	state string
	// layers has the newest first. It is replaced whole, under Worker.mu.
	layers atomic.Pointer[[]*layer]
	// filling is newer than all layers, and belongs to the task. It may be nil.
	filling *buffer
	// freedBy is the checkpoint whose commit frees the inputs of the last merge of the whole stack. It is the highest number
	// during such a merge. Worker.mu guards it.
	freedBy int64
	// changedAt is when the stack was restored or last got a buffer, in Unix milliseconds. Worker.mu guards it.
	changedAt int64

	// These belong to the task. They count its writes since the last seal, how many of those were [WrittenLast], and its
	// writes between the last two seals.
	writes, rewrites, lastWrites int
	// lastSlots is how many entries the last buffer had. The next one starts with room for as many.
	lastSlots int
}

func newStack(state string, layers []*layer) *stack {
	s := &stack{state: state}
	s.set(layers)
	return s
}

func (s *stack) snapshot() []*layer { return *s.layers.Load() }

func (s *stack) set(layers []*layer) { s.layers.Store(&layers) }

// replace puts layers in the place of neighbouring ones.
func (s *stack) replace(old []*layer, with ...*layer) {
	layers := s.snapshot()
	first := slices.Index(layers, old[0])
	s.set(slices.Concat(layers[:first], with, layers[first+len(old):]))
}

// isGone reports whether e stands for no value. The clock is read only if it matters.
func isGone(e *Entry, now func() int64) bool {
	return e.Deleted || e.Expires != 0 && e.Expires <= now()
}

func (s *stack) get(key *Key, now func() int64) (Entry, bool, error) {
	for {
		layers := s.layers.Load()
		e, found, err := s.find(*layers, key)
		if err != nil && layers != s.layers.Load() {
			continue // a merge may have taken the file away
		}
		if !found || isGone(&e, now) {
			return Entry{}, false, err
		}
		e.Key = *key
		return e, true, nil
	}
}

// find returns the newest entry of a key, which may be a tombstone.
func (s *stack) find(layers []*layer, key *Key) (Entry, bool, error) {
	fingerprint := table.Fingerprint(key)
	if s.filling != nil {
		if e, found := s.filling.get(key, fingerprint); found {
			return e, true, nil
		}
	}
	for _, l := range layers {
		if l.buffer != nil {
			if e, found := l.buffer.get(key, fingerprint); found {
				return e, true, nil
			}
		}
		for _, p := range l.pieces {
			if !p.mayHold(key) {
				continue
			}
			e, found, err := p.reader.Get(key, fingerprint)
			if found || err != nil {
				return e, found, err
			}
		}
	}
	return Entry{}, false, nil
}

// depth returns how many layers are in files. Buffers do not count, since no merge can take them.
func (s *stack) depth() int {
	depth := 0
	for _, l := range s.snapshot() {
		if l.buffer == nil {
			depth++
		}
	}
	return depth
}

// bytes returns how much of the files counts for s.
func (s *stack) bytes() (sum int64) {
	for _, l := range s.snapshot() {
		for _, p := range l.pieces {
			sum += p.Bytes
		}
	}
	return sum
}
