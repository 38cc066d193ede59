package schema

import (
	"encoding/json"

	"github.com/galestream/gale/internal/cbortype"
	"github.com/galestream/gale/internal/graph"
)

// A Whole is all that a state holds for one key, as one stored value: a T, a slice of T, or a map.
type Whole struct {
	Schema json.RawMessage
	Data   []byte
}

// A Piece is one stored entry of a key.
type Piece struct{ Subkey, Value []byte }

// Join makes a whole of the entries, at least one, that a key has in a value, a list or a map.
func Join(s graph.State, pieces []Piece) (Whole, error) {
	if s.Kind == graph.ValueState {
		return Whole{s.Schema, pieces[0].Value}, nil
	}
	d, err := parse(s.Schema)
	if err != nil {
		return Whole{}, err
	}
	if s.Kind == graph.ListState {
		data := appendHead(nil, cbortype.Array, uint64(len(pieces)))
		for _, piece := range pieces {
			data = append(data, piece.Value...)
		}
		list := description{Kind: kindSlice, Elem: d}
		return Whole{list.json(), data}, nil
	}
	data := appendHead(nil, cbortype.Map, uint64(len(pieces)))
	for _, piece := range pieces {
		key, err := formOf(d.Key).toCBOR(piece.Subkey)
		if err != nil {
			return Whole{}, err
		}
		data = append(data, key...)
		data = append(data, piece.Value...)
	}
	return Whole{s.Schema, data}, nil
}

// JSON shows w as [ValueJSON] does.
func (w Whole) JSON() (json.RawMessage, error) {
	return ValueJSON(graph.State{Kind: graph.ValueState, Schema: w.Schema}, w.Data)
}
