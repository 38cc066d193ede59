package engine

import (
	"context"

	"github.com/galestream/gale/internal/flow"
)

// An adapter fits one kind of component to the loop. It only calls the component. Ticks, credit, the order of
// watermarks and what follows a crash are the same for every kind, and belong to the loop and its [feed].
//
// The loop calls the methods one at a time. Any of them may panic, or end the goroutine.
type adapter interface {
	// open calls Open or Prepare. After an error, no other method is called.
	open(ctx context.Context) error
	// process gives a bolt the step's batch, or a spout its turn. It may return early, and must do so soon after the
	// task is interrupted: what is left comes again. An error ends the instance.
	process(ctx context.Context, st *step) error
	// advance tells a bolt its watermark, or asks a spout for its own. It returns the one to send on.
	advance(ctx context.Context, heard flow.Watermark) flow.Watermark
	// quiesce is called when the instance's context has ended. It returns once every [part] that the adapter took has
	// been finished or cannot be, and with an error if the adapter knows why the instance has been lost.
	quiesce() error
	// close calls Close or Cleanup, and waits for the adapter's goroutines.
	close(ctx context.Context) error
}

// A feed decides what a task does next. It outlives the task's instances, and belongs to the goroutine of the current one.
type feed interface {
	// begin readies the feed for a new instance.
	begin()
	// next waits for a step, which is valid until the next call. It returns nil once ctx has ended.
	next(ctx context.Context) *step
	// processed and advanced take the step back from the adapter.
	processed(st *step)
	advanced(own flow.Watermark)
	// unprocessed returns the tuples that have left the task's input, but that no instance has been given.
	unprocessed() []flow.Tuple
	// end accounts for whatever the instance left half done. It returns what the instance should still hear before it
	// is closed, if it has not crashed; or nil.
	end() *step
}

// A step is what the loop does next: a watermark, a checkpoint of which to warn a bolt, or else a batch for a bolt or a turn for a spout.
type step struct {
	isWatermark bool
	watermark   flow.Watermark
	checkpoint  int64
	batch
	turn
}

// serve is the loop. It returns nil once ctx ends, or the error that has ended the instance.
func (i *instance) serve(ctx context.Context) error {
	i.feed.begin()
	for {
		st := i.feed.next(ctx)
		if st == nil {
			return nil
		}
		if st.isWatermark {
			i.feed.advanced(i.adapter.advance(ctx, st.watermark))
			continue
		}
		if err := i.process(ctx, st); err != nil {
			return err
		}
		i.feed.processed(st)
	}
}

// process gives the adapter a step, and notes a tick for as long as it takes, since no queue shows one. A child's tick
// outlasts the adapter's call, so [childInputs] notes that.
func (i *instance) process(ctx context.Context, st *step) error {
	if !i.isShell && len(st.tuples) > 0 && st.tuples[0].IsTick() {
		i.tickSince.Store(int64(i.layout.Now()))
		defer i.tickSince.Store(0)
	}
	return i.adapter.process(ctx, st)
}
