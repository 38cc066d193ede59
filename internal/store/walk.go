package store

import "github.com/galestream/gale/internal/store/table"

// A source is one of the cursors of a walk.
type source struct {
	cursor cursor
	age    int // the lower one hides the higher
	// entry is the cursor's. It is nil until that has been started.
	entry *Entry
	// key is the entry's. Until the start it is one that the first is not before, so that a table is not read before the walk
	// gets to it.
	key *Key
}

func (s *source) isBefore(other *source) bool {
	if a, b := s.key, other.key; a.Order == b.Order && a.Hash != b.Hash {
		return a.Hash < b.Hash
	}
	order := table.Compare(s.key, other.key)
	return order < 0 || order == 0 && s.age < other.age
}

func (s *source) advance() (bool, error) {
	if s.entry != nil {
		return s.cursor.next()
	}
	from := s.key
	s.entry = s.cursor.entry()
	s.key = &s.entry.Key
	return s.cursor.seek(from)
}

// A walk joins cursors into one order. While it is under way it is a binary heap.
type walk []*source

// add makes a cursor part of the walk from a key on. It must be older than those added before.
func (w *walk) add(c cursor, from *Key) {
	*w = append(*w, &source{cursor: c, age: len(*w), key: from})
}

func (w *walk) addPiece(p *piece, entries *table.Cursor, from *Key) {
	if p.From.Compare(positionOf(from)) > 0 {
		from = &Key{Order: p.From.Order, Hash: p.From.Hash}
	}
	w.add(&pieceCursor{piece: p, table: entries}, from)
}

// each visits the newest entry of every key, tombstones too, until visit returns false. It uses the walk up.
func (w walk) each(visit func(e *Entry) bool) error {
	for place := len(w)/2 - 1; place >= 0; place-- {
		w.sink(place)
	}
	var visited Key // a copy, since a cursor may use its memory again
	for hasVisited := false; len(w) > 0; {
		top := w[0]
		if e := top.entry; e != nil && (!hasVisited || e.Hash != visited.Hash || table.Compare(&e.Key, &visited) != 0) {
			hasVisited, visited.Order, visited.Hash = true, e.Order, e.Hash
			visited.Key = append(visited.Key[:0], e.Key.Key...)
			visited.Subkey = append(visited.Subkey[:0], e.Subkey...)
			if !visit(e) {
				return nil
			}
		}
		found, err := top.advance()
		if err != nil {
			return err
		}
		if !found {
			last := len(w) - 1
			w[0], w[last] = w[last], nil
			w = w[:last]
		}
		w.sink(0)
	}
	return nil
}

// sink moves a source down the heap to where it belongs.
func (w walk) sink(place int) {
	for child := 2*place + 1; child < len(w); child = 2*place + 1 {
		if child+1 < len(w) && w[child+1].isBefore(w[child]) {
			child++
		}
		if !w[child].isBefore(w[place]) {
			return
		}
		w[place], w[child] = w[child], w[place]
		place = child
	}
}
