package galetest

import (
	"fmt"
	"slices"
	"sync"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/topology"
)

// maxTuples is the most that one test records, on all streams together. Tests lower it.
var maxTuples = 5_000_000

// A Failure is a tree that failed: the id that its spout gave it, and the cause that the spout's Fail was told.
type Failure struct {
	ID    any
	Cause error
}

type streamID struct{ component, stream string }

type heldTuple struct {
	tuple  *topology.Tuple
	holder *topology.Collector
}

// A record is all that has happened in a test. Tasks write it, and the test reads it.
type record struct {
	// ended is closed when the test is over.
	ended chan struct{}

	mu      sync.Mutex
	streams map[streamID][]*topology.Tuple
	tuples  int
	acked   map[string][]any
	failed  map[string][]Failure
	held    []heldTuple
	errors  []error
}

func newRecord() *record {
	return &record{
		ended: make(chan struct{}), streams: map[streamID][]*topology.Tuple{}, acked: map[string][]any{}, failed: map[string][]Failure{},
	}
}

func (r *record) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// read returns a copy of one of r's lists.
func read[T any](r *record, list func() []T) (items []T) {
	r.change(func() { items = slices.Clone(list()) })
	return items
}

// emitted blocks once the record is full. That brings an endless spout to rest, so that the test can say so.
func (r *record) emitted(t *flow.Tuple) {
	tuple := (*topology.Tuple)(t)
	r.change(func() {
		id := streamID{tuple.Source(), tuple.Stream()}
		r.streams[id], r.tuples = append(r.streams[id], tuple), r.tuples+1
	})
	if r.overflowed() {
		<-r.ended
	}
}

func (r *record) overflowed() (full bool) {
	r.change(func() { full = r.tuples > maxTuples })
	return full
}

func (r *record) reported(component, text string) {
	r.change(func() { r.errors = append(r.errors, fmt.Errorf("%s: %s", component, text)) })
}
