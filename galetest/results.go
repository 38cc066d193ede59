package galetest

import (
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/topology"
)

// Emitted returns the values of each tuple so far on a component's default stream, as [topology.Tuple.Values] gives
// them: an integer is an int64. Each task's tuples are in order, but tasks interleave freely.
func (r *Run) Emitted(component string) (values [][]any) {
	r.t.Helper()
	for _, tuple := range r.Tuples(component, topology.DefaultStream) {
		values = append(values, tuple.Values())
	}
	return values
}

// Tuples returns the tuples so far on any stream, whether or not a bolt subscribes to it.
func (r *Run) Tuples(component, stream string) []*topology.Tuple {
	r.t.Helper()
	r.stream(component, stream)
	return read(r.record, func() []*topology.Tuple { return r.record.streams[streamID{component, stream}] })
}

// Acked returns the ids of a spout's, or a fed component's, acked trees in the order of their acks. If only windows make the
// topology checkpointed, it first takes a checkpoint, since that is what acks their tuples.
func (r *Run) Acked(spout string) []any {
	r.t.Helper()
	r.checkSpout(spout)
	r.ackWindowedTuples()
	return read(r.record, func() []any { return r.record.acked[spout] })
}

// Failed is [Run.Acked] for the trees that failed.
func (r *Run) Failed(spout string) []Failure {
	r.t.Helper()
	r.checkSpout(spout)
	failures := read(r.record, func() []Failure { return r.record.failed[spout] })
	r.expectsErrors = r.expectsErrors || len(failures) > 0
	return failures
}

// Errors returns what storm get-errors would show, oldest first. Each starts with its component's id and a colon.
func (r *Run) Errors() []error {
	r.expectsErrors = true
	return read(r.record, func() []error { return r.record.errors })
}

// Metric returns the sum of a counter or a gauge over a component's tasks: 0 if none of them has that metric.
func (r *Run) Metric(component, name string) (sum float64) {
	r.t.Helper()
	r.component(component)
	for _, task := range r.local.Stats()[component] {
		sum += task.Metrics[name]
	}
	return sum
}

func (r *Run) component(id string) *graph.Component {
	r.t.Helper()
	c := r.graph.Component(id)
	if c == nil {
		var ids []string
		for _, c := range r.graph.Components {
			ids = append(ids, c.ID)
		}
		r.t.Fatalf("there is no component %q: the ids are %q", id, ids)
	}
	return c
}

func (r *Run) stream(component, id string) *graph.Stream {
	r.t.Helper()
	stream := r.component(component).Stream(id)
	if stream == nil {
		r.t.Fatalf("%q declares no stream %q", component, id)
	}
	return stream
}

func (r *Run) checkSpout(id string) {
	r.t.Helper()
	if !r.component(id).Spout {
		r.t.Fatalf("%q is a bolt, and only a spout or a fed component hears of acks and failures", id)
	}
}
