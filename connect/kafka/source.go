package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

// A SourceConfig says what a [Source] reads. Each field means what the one of that name in a [SpoutConfig] does.
type SourceConfig struct {
	Cluster Cluster
	Topics  []string
	// Group is where the offsets of committed checkpoints are shown, and where a topology with no state starts.
	Group string
	Reset Reset
	// IdleTimeout, if set, lets the clock move the watermark once nothing has been written for that long.
	IdleTimeout time.Duration
}

// ErrSkip is what the decode of a [Source] or a [Table] returns to pass over a record.
var ErrSkip = errors.New("the record is skipped")

// Source reads topics into a stream, for [stream.From], and each record counts exactly once. If the stream is timed,
// each partition has an event time of its own, so a backlog in one makes nothing late.
//
// decode makes a T of a record: see [FromJSON]. If it fails, the record is a bad one, which is named by its topic,
// partition and offset.
func Source[T any](settings SourceConfig, decode func(r Record) (T, error)) func() stream.Source[T] {
	reading := SpoutConfig{
		Cluster: settings.Cluster, Topics: settings.Topics, Group: settings.Group, Reset: settings.Reset, IdleTimeout: settings.IdleTimeout,
	}.withDefaults()
	return func() stream.Source[T] { return &source[T]{settings: reading, decode: decode} }
}

const needsDecode = "needs a function that decodes a record, such as kafka.FromJSON"

type source[T any] struct {
	topology.BaseSpout
	*reader
	settings SpoutConfig
	decode   func(Record) (T, error)
	out      stream.Output[T]
	watch    watermarkWatch
}

func (*source[T]) Keeps() []topology.State { return []topology.State{places} }

func (s *source[T]) UseEventTime(disorder time.Duration) {
	s.settings.timedByStream, s.settings.OutOfOrder = true, disorder
}

func (s *source[T]) Check(topology.Node, map[string]topology.Node) []string {
	problems := s.settings.check()
	if s.decode == nil {
		problems = append(problems, needsDecode)
	}
	return problems
}

func (s *source[T]) Open(ctx context.Context, task *topology.Task, out stream.Output[T]) (err error) {
	s.out = out
	s.reader, err = openReader(ctx, &s.settings, task)
	return err
}

func (s *source[T]) Close(ctx context.Context) error { return s.reader.Close(ctx) }

func (s *source[T]) Next(ctx context.Context) error { return s.read(ctx, s.emit) }

func (s *source[T]) emit(a *arrival) (emitted bool, err error) {
	record, err := decodeSafely(s.decode, a)
	if err != nil {
		return reject(s.out, a, err)
	}
	at := s.out.Emit(record)
	if !at.IsZero() && s.settings.timedByStream {
		s.feed.stampTaken(a, at)
	}
	return true, nil
}

func (s *source[T]) Watermark(context.Context) (watermark time.Time, idle bool) {
	watermark, idle = s.feed.watermark()
	s.feed.task.SetWatermarkHolder(s.feed.holdup())
	s.feed.task.SetWarning("watermark", s.watch.warning(watermark, idle, s.feed.holdup))
	return watermark, idle
}

func decodeSafely[T any](decode func(Record) (T, error), a *arrival) (decoded T, err error) {
	defer recoverAs(&err)
	return decode(a.Record)
}

// reject passes on a record that could not be decoded, unless it is only skipped.
func reject[T any](out stream.Output[T], a *arrival, cause error) (emitted bool, err error) {
	if errors.Is(cause, ErrSkip) {
		return false, nil
	}
	where := fmt.Sprintf("topic %s, partition %d, offset %d", a.Topic, a.Partition, a.Offset)
	err = out.Reject(stream.BadRecord{Place: where, Raw: a.Value, Cause: cause})
	return err == nil, err
}
