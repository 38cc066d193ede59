package window

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/internal/windowing"
	"github.com/galestream/gale/topology"
)

// trackedEntry is the one entry of a placement's table.
const trackedEntry = "tracked"

// A bolt is one instance of any of this package's bolts.
type bolt struct {
	*recipe
	placement *placement
	id        string
	task      *topology.Task
	out       *topology.Collector
	state     *keyed.Task
	engine    engine
	guard     *windowing.Guard
	grid      *windowing.Grid

	// ctx is that of the call in hand, for the windows that it fires.
	ctx context.Context
	// ownHash starts the keys of windows that belong to the task, and is their hash.
	ownHash  uint64
	keyBytes []byte
	// isTracked repeats the placement's table.
	isTracked bool
}

func (r *recipe) newBolt() topology.Bolt { return &bolt{recipe: r} }

func (b *bolt) Prepare(ctx context.Context, task *topology.Task, out *topology.Collector) error {
	own := program.TaskFrom(ctx)
	component := own.Surroundings().Layout.ComponentOf(own.Surroundings().ID)
	b.placement = b.placementOf(component.Declared)
	if b.placement == nil {
		return topology.Permanent(errors.New("a window must be a bolt of its own, and cannot be wrapped in another: give it to Builder.Bolt"))
	}
	b.id, b.task, b.out, b.state, b.ownHash = component.ID, task, out, windowing.TaskOf(ctx), own.OwnHash()
	b.guard, b.grid = windowing.NewGuard(ctx, b.spec.Shape), b.spec.Shape.Grid()
	b.engine = b.placement.open(b)
	b.isTracked, _ = b.placement.tracked.Get(b.state, trackedEntry)
	return nil
}

func (*bolt) Cleanup(context.Context) error { return nil }

func (b *bolt) Execute(ctx context.Context, in *topology.Tuple) {
	if in.IsTick() {
		return
	}
	b.ctx = ctx
	var err error
	if timer := (*flow.Tuple)(in).Timer(); timer != nil {
		_, err = b.engine.ring(timer)
	} else {
		err = b.add(in)
	}
	if err != nil {
		b.out.Fail(in, topology.Permanent(err))
		b.task.ReportError(err)
		return
	}
	b.out.Ack(in)
}

func (b *bolt) Watermark(_ context.Context, watermark time.Time) { b.engine.advance(watermark) }

// HoldBack keeps the watermark that is sent on behind the windows that may still fire, so that no result is late downstream.
func (b *bolt) HoldBack(heard time.Time) time.Time {
	shape := b.spec.Shape
	held := shape.HoldBack(heard)
	if !shape.ByEventTime || shape.Kind == windowing.Session || b.spec.IsTimedByEnd {
		return held
	}
	return b.grid.EarliestStart(held)
}

func (b *bolt) add(in *topology.Tuple) (err error) {
	var at int64
	if b.spec.Shape.ByEventTime {
		at, err = eventTime(in, b.spec.TimeField)
		if err != nil {
			return err
		}
	}
	needsAck, wasTracked := (*flow.Tuple)(in).Tracked(), b.isTracked
	b.isTracked = wasTracked || needsAck
	isLate, err := b.engine.add(b.keyOf(in), at, in)
	if err != nil {
		b.isTracked = wasTracked
		return err
	}
	// The table is edited last, since a failure after an edit would cost a rollback.
	if b.isTracked && !wasTracked {
		b.placement.tracked.Set(b.state, trackedEntry, true)
	}
	if !isLate {
		return nil
	}

	b.task.Counter("window.late").Add(1)
	if b.spec.Late.Stream == "" {
		return nil
	}
	late := (*flow.Collector)(b.out).OnStream(b.spec.Late.Stream)
	return late.EmitResult(needsAck, []any{in.Source(), time.UnixMilli(at).UTC(), value.Items((*flow.Tuple)(in).Values())})
}

// keyOf returns the key of a tuple's windows. It is good until the next call.
func (b *bolt) keyOf(in *topology.Tuple) keyed.Key {
	var hash uint64
	bytes := b.keyBytes[:0]
	if b.placement.owner == ownedByTask {
		hash, bytes = b.ownHash, value.AppendInt(bytes, int64(b.ownHash))
	}
	fields, tuple := b.windowKey(in.Source(), in.Stream()), (*flow.Tuple)(in)
	for _, field := range fields {
		bytes = value.AppendKey(bytes, tuple.Value(in.Index(field)))
	}
	for _, place := range b.placement.hashed {
		hash = value.Hash(hash, tuple.Value(in.Index(fields[place])))
	}
	b.keyBytes = bytes
	return keyed.NewKey(b.state, hash, bytes)
}

func eventTime(in *topology.Tuple, field string) (milliseconds int64, err error) {
	const year10000 = 253402300800000
	i := in.Index(field)
	switch (*flow.Tuple)(in).Value(i).Kind() {
	case value.Time:
		milliseconds = in.Time(i).UnixMilli()
	case value.Int:
		milliseconds = in.Int(i)
	default:
		return 0, fmt.Errorf("field %q of %q holds a %T, but an event time is a time, or an integer of milliseconds", field, in.Source(), in.Value(i))
	}
	if milliseconds <= -year10000 || milliseconds >= year10000 {
		return 0, fmt.Errorf("field %q of %q holds %d, which is not a time in milliseconds", field, in.Source(), milliseconds)
	}
	return milliseconds, nil
}

// guarded returns what the engine calls to fire a window. That deals with a failure itself, and so returns none.
func guarded[A any](b *bolt, fire fireFunc[A]) windowing.FireFunc[A] {
	return func(key keyed.Key, fired windowing.Window, contents A) error {
		w := b.describe(key, fired)
		out := &Collector{(*flow.Collector)(b.out), &firing{needsAck: b.isTracked}}
		givenUp := b.guard.Fire(b.ctx, key, fired, func() error {
			err := fire(b.ctx, w, contents, out)
			return errors.Join(err, out.firing.refusal)
		})
		if givenUp != nil {
			b.giveUp(b.describe(key, fired), givenUp)
		}
		return nil
	}
}

func (b *bolt) describe(key keyed.Key, fired windowing.Window) Window {
	w := Window{Timing: Timing(fired.Timing)}
	w.Start, w.End = b.spec.Shape.Times(fired)
	if len(b.spec.Key) > 0 {
		values := value.FromKey(key.Bytes())
		if b.placement.owner == ownedByTask {
			values = values.Next()
		}
		w.Key = values.All()
	}
	return w
}

// giveUp sends a window that cannot fire to the bolt's FailuresTo.
func (b *bolt) giveUp(w Window, cause error) {
	b.task.ReportError(fmt.Errorf("a window is given up, and goes to FailuresTo: %w", cause))
	b.out.Stream(b.guard.FailuresTo()).Emit(nil, cause.Error(), b.id, "", append([]any{w.Start, w.End}, w.Key...))
}
