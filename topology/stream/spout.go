package stream

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

// idleAfter is how long a task must have had no record, before it stops holding back the source's other tasks.
const idleAfter = time.Minute

// From returns the stream of a source's records. The function makes an instance for each task.
func From[T any](b *topology.Builder, id string, newSource func() Source[T]) *Stream[T] {
	return from(b, id, callSite(), newSource, false)
}

func from[T any](b *topology.Builder, id, place string, newSource func() Source[T], isTable bool) *Stream[T] {
	n := pipelineOf(b).add(id, place)
	n.role = sourceRole
	s := newStream[T](n)
	var sample Source[T]
	if newSource != nil {
		sample = newSource()
	}
	if sample == nil {
		n.problem("needs a function that returns a new source, not nil")
		return s
	}
	n.isOrdinary = len(statesOf(sample)) == 0

	n.declare = func(c *component) {
		factoryOf := func(newSource func() Source[T]) func() topology.Spout {
			return func() topology.Spout {
				instance := newSpout(c, s, newSource())
				if isTable {
					return loadingSpout[T]{instance}
				}
				return instance
			}
		}
		declarer := b.Spout(id, factoryOf(newSource)).Parallelism(c.parallelism)
		if needs := c.needs(); len(needs) > 0 {
			declarer.Needs(topology.Resources{Named: needs})
		}
		declarer.Set(config.Watermarks.Name, c.stampNode() != nil).Set(config.Operators.Name, c.operators())
		n.pipeline.plan.Ports.Sources[id] = program.SourcePort{Type: reflect.TypeFor[T](), Replace: func(standIn program.StandIn) any {
			return factoryOf(func() Source[T] { return &fedSource[T]{standIn: standIn} })
		}}
	}
	return s
}

func statesOf(source any) (states []topology.State) {
	if keeper, keeps := source.(topology.Keeper); keeps {
		states = append(states, keeper.Keeps()...)
	}
	if keeper, keeps := source.(topology.OptionalKeeper); keeps {
		states = append(states, keeper.KeepsIfCheckpointed()...)
	}
	return states
}

// A spout runs a source, and the operators that are fused into it.
type spout[T any] struct {
	component *component
	stream    *Stream[T]
	source    Source[T]
	// disorder is 0, and timed nil, unless the stream is timed. timed is also nil if the source makes no watermarks.
	disorder time.Duration
	timed    TimedSource

	task    *task
	next    *outlet[T]
	dropped flow.Collector
	record  T
	// hasRead says that the latest call of Next gave something. quietSince is when the calls that gave nothing began, or zero.
	hasRead    bool
	quietSince time.Time
}

func newSpout[T any](c *component, s *Stream[T], source Source[T]) *spout[T] {
	instance := &spout[T]{component: c, stream: s, source: source}
	if n := c.stampNode(); n != nil {
		instance.disorder = n.stamp.disorder
		instance.timed, _ = source.(TimedSource)
	}
	if instance.timed != nil {
		instance.timed.UseEventTime(instance.disorder)
	}
	return instance
}

func (s *spout[T]) Outputs() []topology.Stream { return s.component.outputs() }

func (s *spout[T]) Keeps() []topology.State { return statesOf(s.source) }

func (s *spout[T]) Config() topology.Config {
	if configurer, configures := s.source.(topology.Configurer); configures {
		return configurer.Config()
	}
	return nil
}

func (s *spout[T]) Check(self topology.Node, graph map[string]topology.Node) (problems []string) {
	if checker, checks := s.source.(topology.Checker); checks {
		for _, problem := range checker.Check(self, graph) {
			problems = append(problems, fmt.Sprintf("(%s) %s", s.stream.node.place, problem))
		}
	}
	return problems
}

func (s *spout[T]) Open(ctx context.Context, public *topology.Task, out *topology.SpoutCollector) error {
	s.task = newTask(ctx, s.component, public, (*flow.Collector)(out))
	if s.timed == nil {
		check := NewClockCheck(public, s.disorder)
		if _, isLive := s.source.(LiveSource); isLive {
			check.expectLiveRecords(time.Now())
		}
		s.task.latest = judgingBy(check, public.ReportError)
	}
	s.next = newOutlet(s.task, s.stream)
	s.dropped = s.task.out.OnStream(droppedStream)
	return s.source.Open(ctx, public, s)
}

func (s *spout[T]) NextTuple(ctx context.Context) error {
	s.hasRead = false
	s.task.countCall()
	err := s.source.Next(ctx)
	switch {
	case s.hasRead || err != nil:
		s.quietSince = time.Time{}
	case s.quietSince.IsZero():
		s.quietSince = time.Now()
	}
	if err != nil && errors.Is(err, topology.ErrEnd) {
		s.task.flush()
	}
	// The engine pauses a spout whose figures stand still, as they would while all its records are folded or filtered out.
	s.next.publish()
	if !s.hasRead {
		s.task.publish()
	}
	return err
}

func (s *spout[T]) Emit(record T) time.Time {
	t := s.task
	s.hasRead, s.record, t.stamped = true, record, noTime
	s.next.passOne(&s.record)
	if s.timed == nil || t.stamped == noTime {
		return time.Time{}
	}
	return time.UnixMilli(t.stamped).UTC()
}

// noTimes are those of records that have not reached a Timed.
var noTimes [16 * maxWidth]int64

func (s *spout[T]) EmitAll(records []T) {
	for some := range slices.Chunk(records, len(noTimes)) {
		s.hasRead = true
		s.next.passAll(some, noTimes[:len(some)])
	}
}

// A tracked is the id of an ordinary source's tuple.
type tracked struct {
	id any
	// latestBefore is the task's highest event time before the record. If that is sent again, the watermark must wait for it.
	latestBefore int64
}

// track gives an id to the next tuple.
func (s *spout[T]) track(id any) {
	if !s.component.head.isOrdinary {
		panic("a source that keeps its position in state gets no acks: use Emit and Reject, and AfterCommit to learn what is safe")
	}
	s.task.id = new(any(tracked{id, s.task.latest.believed}))
}

func (s *spout[T]) EmitTracked(id any, record T) time.Time {
	t := s.task
	s.track(id)
	at := s.Emit(record)
	if t.id != nil && t.ctx.Err() == nil {
		_ = s.dropped.EmitEncoded(nil, 0, t.id) // an empty tuple is never refused
	}
	t.id = nil
	return at
}

func (s *spout[T]) Reject(bad BadRecord) error {
	giveUp := s.task.catchers[""]
	if giveUp == nil {
		return topology.Permanent(fmt.Errorf("%s is a bad record: %w. It starts %.200q. Mend it, or read stream.Failures to go on past such records",
			bad.Place, bad.Cause, bad.Raw))
	}
	s.hasRead = true
	return giveUp(newFailure(s.stream.node.name, bad.Place, string(bad.Raw), bad.Cause))
}

func (s *spout[T]) RejectTracked(id any, bad BadRecord) error {
	s.track(id)
	err := s.Reject(bad)
	s.task.id = nil
	return err
}

func (s *spout[T]) Ack(ctx context.Context, id any) { s.source.Ack(ctx, id.(tracked).id) }

func (s *spout[T]) Fail(ctx context.Context, id any, cause error) {
	failed := id.(tracked)
	s.task.latest.rewind(failed.latestBefore)
	s.quietSince = time.Time{}
	s.source.Fail(ctx, failed.id, cause)
}

func (s *spout[T]) Watermark(ctx context.Context) (watermark time.Time, idle bool) {
	latest := s.task.latest.forWatermark()
	if latest != noTime {
		watermark = time.UnixMilli(latest).Add(-s.disorder)
	}
	idle = s.mayStandAside(watermark)
	if s.timed != nil {
		watermark, idle = s.timed.Watermark(ctx)
	} else if fed, isFed := s.source.(*fedSource[T]); isFed {
		watermark, idle = fed.raise(ctx, watermark), false
	}
	s.task.advance(watermark.UnixMilli(), idle)
	return watermark, idle
}

// mayStandAside lets a quiet task be idle only while another of the source's tasks is ahead of it. So the source as a whole
// never is, and no other source can move time past its open windows.
func (s *spout[T]) mayStandAside(own time.Time) bool {
	if s.quietSince.IsZero() || time.Since(s.quietSince) < idleAfter {
		return false
	}
	return (*program.Task)(s.task.public).Surroundings().LeadingWatermark().Time().After(own)
}

func (s *spout[T]) BeforeCheckpoint(ctx context.Context, checkpoint int64) error {
	s.task.flush()
	if listener, listens := s.source.(topology.CheckpointSpout); listens {
		return listener.BeforeCheckpoint(ctx, checkpoint)
	}
	return nil
}

func (s *spout[T]) AfterCommit(ctx context.Context, checkpoint int64) {
	if listener, listens := s.source.(topology.CheckpointSpout); listens {
		listener.AfterCommit(ctx, checkpoint)
	}
}

func (s *spout[T]) Activate(ctx context.Context) {
	s.quietSince = time.Time{}
	s.source.Activate(ctx)
}

func (s *spout[T]) Deactivate(ctx context.Context) { s.source.Deactivate(ctx) }

func (s *spout[T]) Close(ctx context.Context) error { return s.source.Close(ctx) }

// A loadingSpout runs a [TableSource].
type loadingSpout[T any] struct{ *spout[T] }

func (s loadingSpout[T]) IsLoading() bool {
	loader, loads := s.source.(topology.LoadingSpout)
	return loads && loader.IsLoading()
}
