package window

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/windowing"
	"github.com/galestream/gale/topology"
)

// A Window is one that has fired. None is empty.
type Window struct {
	// Start and End are in UTC. Both are zero for a window by count.
	Start, End time.Time
	// Key has the values of the fields in [Spec.By]. Values that a grouping takes as equal are one key, so a time is in UTC.
	Key    []any
	Timing Timing
}

// A Timing says when in its life a window has fired. Every result is of all the window's tuples so far, so it replaces any
// earlier one. A session's replaces those of all the sessions that it overlaps.
type Timing int

const (
	// OnTime is the result at the window's end. Without [Spec.EarlyEvery] or [Spec.AllowLateness] it is the only one.
	OnTime = Timing(windowing.OnTime)
	// Early is a result of a window that is still open.
	Early = Timing(windowing.Early)
	// Correction is a result with a tuple that came after the window's end, or after the end of the input had fired the window.
	// It is the first if the window was empty until then.
	Correction = Timing(windowing.Correction)
)

// String returns "on time", "early" or "correction".
func (t Timing) String() string {
	switch t {
	case OnTime:
		return "on time"
	case Early:
		return "early"
	case Correction:
		return "correction"
	default:
		return fmt.Sprintf("Timing(%d)", int(t))
	}
}

// A Collector emits a window's results. It is only for the call that it is given to. A wrong emit fails the firing.
type Collector struct {
	out    *flow.Collector
	firing *firing
}

// A firing is what the collectors of one call share.
type firing struct {
	needsAck bool
	// refusal is the cause of the first wrong emit.
	refusal error
}

// Emit emits a result.
func (c *Collector) Emit(values ...any) {
	err := c.out.EmitResult(c.firing.needsAck, values)
	if err != nil && c.firing.refusal == nil {
		c.firing.refusal = topology.Permanent(err)
	}
}

// Stream returns a collector for a stream that is declared with [topology.BoltDeclarer.Emits].
func (c *Collector) Stream(id string) *Collector {
	return &Collector{new(c.out.OnStream(id)), c.firing}
}

// Aggregate makes a bolt, for [topology.Builder.Bolt], that folds tuples into each window's total as they arrive.
// A total starts as the zero A. Fire gets it when the window ends, and emits tuples with the given fields.
//
// An error from add fails the tuple as a [topology.Permanent] failure, so add should depend on nothing but its arguments.
// An error from fire rolls the topology back. [topology.BoltDeclarer.FailuresTo] is the way out of both.
//
// If state cannot hold an A, as when it has an interface in it, the windows keep their tuples and fold them when they fire.
func Aggregate[A any](
	spec Spec,
	add func(total A, in *topology.Tuple) (A, error),
	fire func(ctx context.Context, w Window, total A, out *Collector) error,
	fields ...string,
) func() topology.Bolt {
	return Combine(spec, add, nil, fire, fields...)
}

// Combine is [Aggregate] for totals that can merge, as sums and maxima can. Sessions need that, and it makes the cost of a
// sliding window independent of its length.
//
// Each tuple is added to a zero A, and merge then joins two totals. It may change or keep either. The result must not
// depend on the order in which totals are merged.
func Combine[A any](
	spec Spec,
	add func(total A, in *topology.Tuple) (A, error),
	merge func(a, b A) A,
	fire func(ctx context.Context, w Window, total A, out *Collector) error,
	fields ...string,
) func() topology.Bolt {
	r := &recipe{spec: spec.open(), fields: fields, canMerge: merge != nil}
	if isKeptWhole[A]() {
		r.declare = declareTotals(r.spec.Shape, add, merge, fire)
	} else {
		r.declare = declareTuples(r.spec.Shape, addsTo(add), foldThen(add, fire))
	}
	return r.newBolt
}

// addsTo returns a check of a tuple that will be folded later, when it could no longer be failed by itself.
func addsTo[A any](add func(A, *topology.Tuple) (A, error)) func(*topology.Tuple) error {
	return func(in *topology.Tuple) error {
		var zero A
		_, err := add(zero, in)
		return err
	}
}

func foldThen[A any](add func(A, *topology.Tuple) (A, error), fire fireFunc[A]) fireFunc[iter.Seq[*topology.Tuple]] {
	return func(ctx context.Context, w Window, tuples iter.Seq[*topology.Tuple], out *Collector) (err error) {
		var total A
		for in := range tuples {
			total, err = add(total, in)
			if err != nil {
				return topology.Permanent(err)
			}
		}
		return fire(ctx, w, total, out)
	}
}

// Collect is [Aggregate] for a function that needs all of a window's tuples. They are in order of arrival, and as they
// came, except that their SourceTask is -1. One window's tuples must fit in memory when it fires.
func Collect(
	spec Spec,
	fire func(ctx context.Context, w Window, tuples []*topology.Tuple, out *Collector) error,
	fields ...string,
) func() topology.Bolt {
	return collecting(spec, fire, fields).newBolt
}

func collecting(spec Spec, fire fireFunc[[]*topology.Tuple], fields []string) *recipe {
	r := &recipe{spec: spec.open(), fields: fields, canMerge: true}
	r.declare = declareTuples(r.spec.Shape, nil, func(ctx context.Context, w Window, tuples iter.Seq[*topology.Tuple], out *Collector) error {
		return fire(ctx, w, slices.Collect(tuples), out)
	})
	return r
}
