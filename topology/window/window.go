package window

import (
	"context"
	"time"

	"github.com/galestream/gale/topology"
)

// A Window is one that has fired. None is empty.
type Window struct {
	// Start and End are in UTC. Both are zero for a window by count.
	Start, End time.Time
	// Key has the values of the fields in [Spec.By].
	Key []any
}

// A Collector emits a window's results. It is only for the call that it is given to.
type Collector struct {
	out     *topology.Collector
	anchors []*topology.Tuple
}

// Emit emits a tuple that is anchored to every tuple of the window, or in a join, to the pair.
func (c *Collector) Emit(values ...any) { c.out.EmitAnchored(c.anchors, values...) }

// EmitAnchored anchors to only some of the window's tuples, which is cheaper if a large window has many results.
func (c *Collector) EmitAnchored(anchors []*topology.Tuple, values ...any) {
	c.out.EmitAnchored(anchors, values...)
}

// Stream returns a collector for a stream that is declared with [topology.BoltDeclarer.Emits].
func (c *Collector) Stream(id string) *Collector { return &Collector{c.out.Stream(id), c.anchors} }

// Aggregate makes a bolt, for [topology.Builder.Bolt], that folds tuples into each window's total as they arrive.
// A total starts as the zero A. Fire gets it when the window ends, and emits tuples with the given fields.
//
// An error is reported. From add it fails the tuple, as a [topology.Permanent] failure, so add should depend on nothing
// but its arguments. From fire it fails all the window's tuples, and is never permanent.
func Aggregate[A any](
	spec Spec,
	add func(total A, in *topology.Tuple) (A, error),
	fire func(ctx context.Context, w Window, total A, out *Collector) error,
	fields ...string,
) func() topology.Bolt {
	return func() topology.Bolt { return &bolt[A]{spec: spec, add: add, fire: fire, fields: fields} }
}

// Collect is [Aggregate] for a function that needs all of a window's tuples. They are in order of arrival.
func Collect(
	spec Spec,
	fire func(ctx context.Context, w Window, tuples []*topology.Tuple, out *Collector) error,
	fields ...string,
) func() topology.Bolt {
	return Aggregate(spec, gather, fire, fields...)
}

func gather(tuples []*topology.Tuple, in *topology.Tuple) ([]*topology.Tuple, error) {
	return append(tuples, in), nil
}
