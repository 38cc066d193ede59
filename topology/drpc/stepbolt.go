package drpc

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/galestream/gale/internal/calls/hub"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/topology"
)

// A task that is done with a call reports to the next step's tasks how many items it has sent each. Tuples from one task
// to another stay in order, so a task that has every report has every item, unless some were lost with a link or an
// instance. The counts show that, and the call then fails instead of giving a wrong result.
const (
	reportStream = "done"
	sentField    = "sent"
	keyField     = "key"
	itemField    = "item"
	// itemOverhead is roughly what an item takes in memory beside its encoding.
	itemOverhead = 32
)

// A step has one of each and finish. Its out is nil if it is the last, whose one emit is the call's result.
type step[T, U any] struct {
	in     *Items[T]
	out    *Items[U]
	each   func(context.Context, T, func(U)) error
	finish func(context.Context, []T, func(U)) error
}

type stepBolt[T, U any] struct {
	step[T, U]
	task      *topology.Task
	collector *topology.Collector
	hub       *hub.Hub
	// reporters is how many reports complete a call.
	reporters int

	// mu keeps the end of a call from dropping its share during Execute.
	mu sync.Mutex
	// shares are by return-info.
	shares map[string]*share[T]
}

// A share is one task's part of one call.
type share[T any] struct {
	returnInfo string
	ticket     hub.Ticket
	ctx        context.Context
	// release stops watching the call.
	release func()
	// first is the call's first tuple here. It is acked last, so the call's tree lasts, and a crash fails the call.
	first *topology.Tuple

	items []T
	bytes int64
	// reports have announced that many items in all.
	received, reports, announced int
	// sent counts the emitted items, by task.
	sent map[int]int
	// hasFailed says that the share only waits for the call's end.
	hasFailed bool
}

func (b *stepBolt[T, U]) Outputs() []topology.Stream {
	if b.out == nil {
		return nil
	}
	return []topology.Stream{
		{Fields: []string{returnInfoField, keyField, itemField}},
		{ID: reportStream, Fields: []string{returnInfoField, sentField}},
	}
}

func (b *stepBolt[T, U]) Check(topology.Node, map[string]topology.Node) (problems []string) {
	if b.in.steps > 1 {
		problems = append(problems, fmt.Sprintf("shares the items of %q with another step, but a function's steps must form one chain", b.in.source))
	}
	if b.out != nil && b.out.steps == 0 {
		problems = append(problems, "is the last step of its function, so no call would be answered: give its items to drpc.Return")
	}
	return problems
}

func (b *stepBolt[T, U]) Prepare(ctx context.Context, task *topology.Task, out *topology.Collector) (err error) {
	b.task, b.collector, b.shares = task, out, map[string]*share[T]{}
	b.reporters = len(task.TasksOf(b.in.source))
	if b.in.fromOneTask {
		b.reporters = 1
	}
	b.hub, err = hub.Of(ctx)
	return err
}

func (b *stepBolt[T, U]) Cleanup(context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.shares {
		s.release()
	}
	clear(b.shares)
	return nil
}

func (b *stepBolt[T, U]) Execute(ctx context.Context, in *topology.Tuple) {
	if in.IsTick() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	s, err := b.shareOf(ctx, in)
	if err != nil {
		b.collector.Fail(in, err)
		return
	}
	if !s.hasFailed && s.ctx.Err() == nil {
		b.advance(s, in)
	}
	if in != s.first {
		b.collector.Ack(in)
	}
}

func (b *stepBolt[T, U]) shareOf(ctx context.Context, in *topology.Tuple) (*share[T], error) {
	returnInfo := in.String(in.Index(returnInfoField))
	if s := b.shares[returnInfo]; s != nil {
		return s, nil
	}
	ticket, err := b.hub.Find(returnInfo)
	if err != nil {
		return nil, err
	}
	s := &share[T]{returnInfo: returnInfo, ticket: ticket, first: in, sent: map[int]int{}}
	call := ticket.Watch()
	ctx, cancel := within(ctx, call)
	spare := context.AfterFunc(call, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.drop(s)
	})
	s.ctx = ctx
	s.release = func() {
		spare()
		cancel()
	}
	b.shares[returnInfo] = s
	return s, nil
}

// drop ends the task's part in a call, unless that has been done.
func (b *stepBolt[T, U]) drop(s *share[T]) {
	if b.shares[s.returnInfo] != s {
		return
	}
	delete(b.shares, s.returnInfo)
	s.release()
	b.freeItems(s)
	b.collector.Ack(s.first)
}

func (b *stepBolt[T, U]) freeItems(s *share[T]) {
	b.task.Memory().Add(-s.bytes)
	s.items, s.bytes = nil, 0
}

// advance takes an item or a report, and completes the share if that was the last.
func (b *stepBolt[T, U]) advance(s *share[T], in *topology.Tuple) {
	var err error
	if in.Stream() == reportStream {
		err = b.takeReport(s, in)
	} else {
		err = b.takeItem(s, in)
	}
	isComplete := b.in.areRequests || s.reports == b.reporters
	if err == nil && isComplete && !s.hasFailed {
		err = b.complete(s)
	}
	switch {
	case unlessEnded(s.ctx, err) != nil:
		s.hasFailed = true
		b.freeItems(s)
		b.collector.Fail(s.first, err)
		if s.ctx.Err() == nil {
			b.task.ReportError(err)
		}
	case err == nil && isComplete && s.ctx.Err() == nil:
		b.drop(s)
	}
}

func (b *stepBolt[T, U]) takeReport(s *share[T], in *topology.Tuple) error {
	sent, err := topology.Get[map[int]int](in, sentField)
	s.reports++
	s.announced += sent[b.task.ID()]
	return err
}

func (b *stepBolt[T, U]) takeItem(s *share[T], in *topology.Tuple) error {
	field := itemField
	if b.in.areRequests {
		field = argsField
	}
	item, err := topology.Get[T](in, field)
	if err != nil {
		return err
	}
	s.received++
	if b.each != nil {
		return b.each(s.ctx, item, func(made U) { b.emit(s, made) })
	}
	if b.task.Memory().IsFull() {
		return fmt.Errorf("the items of the calls in progress fill this task's memory, and this call has %d: give the step more tasks, or raise %s",
			len(s.items), config.WorkerMemoryMB.Name)
	}
	bytes := int64((*flow.Tuple)(in).Size() + itemOverhead)
	b.task.Memory().Add(bytes)
	s.items, s.bytes = append(s.items, item), s.bytes+bytes
	return nil
}

var errItemsLost = errors.New("some of the call's items were lost with a worker or a link")

func (b *stepBolt[T, U]) complete(s *share[T]) error {
	if !b.in.areRequests && s.received != s.announced {
		return errItemsLost
	}
	if b.finish != nil {
		if err := b.finish(s.ctx, s.items, func(made U) { b.emit(s, made) }); err != nil {
			return err
		}
	}
	// Once the context has ended, what the task has emitted may not be all.
	if b.out != nil && !s.hasFailed && s.ctx.Err() == nil {
		b.collector.Stream(reportStream).Emit(s.first, s.returnInfo, topology.Object(s.sent))
	}
	return nil
}

func (b *stepBolt[T, U]) emit(s *share[T], item U) {
	if s.hasFailed || s.ctx.Err() != nil {
		return
	}
	text, isText := any(item).(string)
	if b.out == nil {
		if err := s.ticket.Answer(text); err != nil {
			b.collector.Fail(s.first, err)
		}
		return
	}
	var encoded any = text // a plain string may hold any bytes
	if !isText {
		encoded = topology.Object(item)
	}
	key := ""
	if b.out.key != nil {
		key = b.out.key(item)
	}
	receivers := b.collector.EmitListed(nil, s.first, s.returnInfo, key, encoded)
	for _, task := range receivers {
		s.sent[task]++
	}
	s.hasFailed = len(receivers) == 0 // a wrong emit has failed its anchor, and said why
}
