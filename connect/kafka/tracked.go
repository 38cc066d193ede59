package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/topology"
)

// maxFuture is how far ahead of the clock a record may be. A bolt that holds tuples until their time would keep a later
// one, and with it the commits, for too long.
const maxFuture = time.Hour

var errFuture = errors.New("its event time is more than an hour in the future")

func (a *arrival) isFromTheFuture() bool { return a.early && time.Until(a.Time) > maxFuture }

// A trackedSpout is the spout in a tracked topology. A [tracker] follows each record until it is acked.
type trackedSpout struct {
	*session
	out     *topology.SpoutCollector
	tracker *tracker
	// letters is nil without DeadLetters.
	letters *writer
}

func openTracked(ctx context.Context, settings *SpoutConfig, task *topology.Task, out *topology.SpoutCollector) (*trackedSpout, error) {
	opened, err := newSession(ctx, settings, task)
	if err != nil {
		return nil, err
	}
	s := &trackedSpout{session: opened, out: out, tracker: newTracker(opened.feed)}
	if settings.DeadLetters != "" {
		s.letters, err = newWriter(s.lifetime, settings.Cluster, requestTimeout)
		if err != nil {
			return nil, errors.Join(err, opened.Close(ctx))
		}
		s.run(func(ctx context.Context) { s.tracker.keepBurying(ctx, s.letters) })
	}
	s.start(s.tracker)
	s.run(s.tracker.keepMeasuring)
	return s, nil
}

func (s *trackedSpout) Close(ctx context.Context) error {
	s.halt()
	if s.letters != nil {
		_ = s.letters.close() // a record whose letter is not confirmed is not committed
	}
	return s.session.Close(ctx)
}

func (s *trackedSpout) NextTuple(ctx context.Context) error {
	for ctx.Err() == nil {
		e, err := s.tracker.next()
		if e == nil {
			return err
		}
		emitted := s.emit(e)
		if emitted || err != nil {
			return err
		}
	}
	return nil
}

func (s *trackedSpout) emit(e *entry) (emitted bool) {
	var values []any
	err := errFuture
	if !e.isFromTheFuture() {
		values, err = s.feed.settings.decode(&e.arrival)
	}
	switch {
	case err != nil:
		s.feed.task.ReportError(fmt.Errorf("decoding %s: %w", e.place(), err))
		s.tracker.fail(e, err, false)
	case values == nil:
		s.tracker.finish(e)
	default:
		s.out.EmitTracked(e, values...)
		return true
	}
	return false
}
