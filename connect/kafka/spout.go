package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/topology"
)

// maxFuture is how far ahead of the clock a record may be. A window would keep a later one, and with it the commits,
// for too long.
const maxFuture = time.Hour

var errFuture = errors.New("its event time is more than an hour in the future")

// A spout joins a [feed], which reads Kafka, to a [tracker] and a [committer], which follow the records and store how
// far they have got. Its callbacks never wait for Kafka: all that does runs in its background.
type spout struct {
	topology.BaseSpout
	SpoutConfig
	task *topology.Task
	out  *topology.SpoutCollector

	client    *kgo.Client
	feed      *feed
	tracker   *tracker
	committer *committer
	// letters is nil without DeadLetters.
	letters *writer

	stop       context.CancelFunc
	background sync.WaitGroup
}

func (s *spout) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) (err error) {
	s.task, s.out = task, out
	s.client, err = s.Cluster.connect(reading()...)
	if err != nil {
		return err
	}
	s.feed = newFeed(&s.SpoutConfig, task, s.client)
	s.tracker = newTracker(&s.SpoutConfig, task, s.feed)
	s.committer = newCommitter(&s.SpoutConfig, task, s.feed, s.tracker)

	ctx, s.stop = context.WithCancel(ctx)
	if s.DeadLetters != "" {
		s.letters, err = newWriter(ctx, s.Cluster, requestTimeout)
		if err != nil {
			s.stop()
			s.client.Close()
			return err
		}
		s.background.Go(func() { s.tracker.keepBurying(ctx, s.letters) })
	}
	s.background.Go(func() { s.feed.keepSurveying(ctx) })
	s.background.Go(func() { s.committer.keepCommitting(ctx) })
	s.background.Go(func() { s.tracker.keepMeasuring(ctx) })
	return nil
}

func (s *spout) Close(ctx context.Context) error {
	defer s.client.Close()
	s.stop()
	s.background.Wait()
	if s.letters != nil {
		_ = s.letters.close() // a record whose letter is not confirmed is not committed
	}
	return s.committer.close(ctx)
}

func (s *spout) NextTuple(ctx context.Context) error {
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

func (s *spout) emit(e *entry) (emitted bool) {
	values, err := s.decode(e)
	switch {
	case err != nil:
		s.task.ReportError(fmt.Errorf("decoding %s: %w", e.place(), err))
		s.tracker.fail(e, err, false)
	case values == nil:
		s.tracker.finish(e)
	default:
		s.out.EmitTracked(e, values...)
		return true
	}
	return false
}

// decode outlives a panic, since a rebuilt spout would meet the same record with its failures forgotten.
func (s *spout) decode(e *entry) (values []any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if e.untimed {
		e.Time = s.EventTime(e.Record)
		e.untimed = false
	}
	if e.early && time.Until(e.Time) > maxFuture {
		return nil, errFuture
	}
	return s.Decode.decode(&e.Record)
}

func (s *spout) Ack(_ context.Context, id any) { s.tracker.ack(id.(*entry)) }

func (s *spout) Fail(_ context.Context, id any, cause error) {
	s.tracker.fail(id.(*entry), cause, true)
}
