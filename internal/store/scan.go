package store

import (
	"iter"
	"slices"

	"github.com/galestream/gale/internal/store/table"
)

// A cursor walks entries in order of key. It seeks once, before all else.
type cursor interface {
	seek(key *Key) (bool, error)
	next() (bool, error)
	entry() *Entry
}

// A pieceCursor walks the entries of a table that count.
type pieceCursor struct {
	piece *piece
	table *table.Cursor
}

func (c *pieceCursor) entry() *Entry { return &c.table.Entry }

func (c *pieceCursor) seek(key *Key) (bool, error) { return c.skipOthers(c.table.Seek(key)) }

func (c *pieceCursor) next() (bool, error) { return c.skipOthers(c.table.Next()) }

// stepsPerSeek is about how many steps cost as much as one seek.
const stepsPerSeek = 64

// skipOthers moves on from where a move has ended, past the hashes that other tasks have had since a rescale.
func (c *pieceCursor) skipOthers(found bool, err error) (bool, error) {
	p, e := c.piece, c.entry()
	for steps := 1; found && !p.Counts(e.Hash); steps++ {
		switch {
		case e.Hash > p.LastHash && e.Order >= p.To.Order:
			return false, nil
		case steps%stepsPerSeek != 0:
			found, err = c.table.Next()
		case e.Hash < p.FirstHash:
			found, err = c.table.Seek(&Key{Order: e.Order, Hash: p.FirstHash})
		default:
			found, err = c.table.Seek(&Key{Order: e.Order + 1, Hash: p.FirstHash})
		}
	}
	return found, err
}

// walkFrom returns a walk of the stack. With oneKey, it leaves out the tables that do not have from's key.
func (s *stack) walkFrom(layers []*layer, from *Key, oneKey bool) (walk, error) {
	var w walk
	addBuffer := func(b *buffer) {
		if b != nil {
			for _, c := range b.cursors() {
				w.add(c, from)
			}
		}
	}
	addBuffer(s.filling)
	for _, l := range layers {
		addBuffer(l.buffer)
		for _, p := range l.pieces {
			wanted := p.To.Compare(positionOf(from)) >= 0 && (!oneKey || p.mayHold(from))
			if wanted && oneKey {
				var err error
				wanted, err = p.reader.MayHaveKey(from)
				if err != nil {
					return nil, err
				}
			}
			if wanted {
				w.addPiece(p, p.reader.Cursor(), from)
			}
		}
	}
	return w, nil
}

// scan yields the values from a key on: to the end of the state, or with oneKey to the end of that key's subkeys.
func (s *stack) scan(start Key, oneKey bool, now func() int64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var last *Key
		var lastYielded Key
		visit := func(e *Entry) bool {
			if oneKey && !table.SameKey(&e.Key, &start) {
				return false
			}
			if isGone(e, now) {
				return true
			}
			e.State = s.state
			last, lastYielded = &lastYielded, e.Key
			return yield(*e, nil)
		}
		for {
			from := start
			if last != nil {
				from = *last
				from.Subkey = append(slices.Clip(from.Subkey), 0) // the very next key
			}
			layers := s.layers.Load()
			w, err := s.walkFrom(*layers, &from, oneKey)
			if err == nil {
				err = w.each(visit)
			}
			if err == nil {
				return
			}
			if layers == s.layers.Load() { // else a merge may have taken the file away
				yield(Entry{}, err)
				return
			}
		}
	}
}
