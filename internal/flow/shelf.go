package flow

import (
	"errors"
	"fmt"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/value"
)

// A Shelf turns tuples into bytes that a bolt can keep in its state, and back. It is for one goroutine.
//
// The bytes are a list of the tuple's source, stream and fields, followed by its values. So they name no task, and read the
// same after the topology has changed.
type Shelf struct {
	labels  map[*Stream][]byte
	sources map[string]*Component
}

// NewShelf makes a shelf.
func NewShelf() *Shelf { return &Shelf{labels: map[*Stream][]byte{}, sources: map[string]*Component{}} }

// Put returns new bytes for t.
func (s *Shelf) Put(t *Tuple) []byte {
	stream := t.Stream()
	label := s.labels[stream]
	if label == nil {
		label, _ = value.Append(nil, append([]string{t.delivery.source.ID, stream.ID}, stream.Fields...)) // strings cannot be refused
		s.labels[stream] = label
	}
	values := t.Values()
	stored := make([]byte, 0, len(label)+len(values))
	return append(append(stored, label...), values...)
}

// Get returns a tuple like the one that was put. No task owns it, and its source's task is -1.
func (s *Shelf) Get(stored []byte) (*Tuple, error) {
	if value.Count(stored) < 1 || value.Value(stored).Kind() != value.List {
		return nil, errors.New("a stored tuple is malformed")
	}
	label, values := value.Value(stored).Payload(), value.Value(stored).Next()
	source := s.sources[string(label)]
	if source == nil {
		var names []string
		for name := value.Value(label); len(name) > 0; name = name.Next() {
			names = append(names, string(name.Payload()))
		}
		if len(names) < 2 {
			return nil, fmt.Errorf("a stored tuple has the malformed origin %q", names)
		}
		source = &Component{ID: names[0], Streams: []*Stream{{Stream: graph.Stream{ID: names[1], Fields: names[2:]}}}}
		s.sources[string(label)] = source
	}
	return &loneDelivery(source, -1, 0, values).Tuples[0], nil
}
