package sink_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
)

type entry struct {
	Key string
	N   int64
}

// A store takes each batch once, and has the faults of a real one.
type store struct {
	mu      sync.Mutex
	markers map[string]int64
	batches [][]entry
	isDown  bool
	// downFor keeps the store down for one writer only.
	downFor func(writer string) bool
	refuses func(entry) bool
	// faults, unless nil, makes writes fail before and after they take effect.
	faults *rand.Rand
}

func newStore() *store { return &store{markers: map[string]int64{}} }

func (s *store) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *store) rows() (rows []entry) {
	s.change(func() { rows = slices.Concat(s.batches...) })
	return rows
}

func (s *store) batchSizes() (sizes []int) {
	s.change(func() {
		for _, batch := range s.batches {
			sizes = append(sizes, len(batch))
		}
	})
	return sizes
}

func (s *store) Write(_ context.Context, batch *sink.Batch[entry]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isDown || s.downFor != nil && s.downFor(batch.Writer) || s.faults != nil && s.faults.IntN(4) == 0 {
		return errors.New("the store is down")
	}
	if s.markers[batch.Writer] >= batch.Number {
		return nil
	}
	var rows []entry
	for place, row := range batch.Rows() {
		if s.refuses != nil && s.refuses(row) {
			batch.Refuse(place, fmt.Errorf("%d is not allowed", row.N))
		}
		rows = append(rows, row)
	}
	if len(rows) != batch.Len() || len(rows) == 0 {
		panic(fmt.Sprintf("a batch of length %d has %d rows", batch.Len(), len(rows)))
	}
	if len(batch.Refused()) > 0 {
		return nil
	}
	s.batches, s.markers[batch.Writer] = append(s.batches, rows), batch.Number
	if s.faults != nil && s.faults.IntN(3) == 0 {
		return errors.New("the reply was lost")
	}
	return nil
}

type roller struct {
	*store
	bytes int64
	age   time.Duration
}

func (r roller) Roll() (int64, time.Duration) { return r.bytes, r.age }

func toEntry(in *topology.Tuple) (entry, error) { return entry{in.String(0), in.Int(1)}, nil }

func boltOf(s sink.Sink[entry]) func() topology.Bolt {
	return sink.Bolt(func() sink.Sink[entry] { return s }, toEntry)
}

// source declares the fields that a test feeds.
type source struct{ topology.BaseSpout }

func (source) Outputs() []topology.Stream { return topology.Fields("key", "n") }

func (source) NextTuple(context.Context) error { return nil }

func newSource() topology.Spout { return source{} }

func (source) Open(context.Context, *topology.Task, *topology.SpoutCollector) error { return nil }
