package stream

import (
	"context"
	"sync"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/topology"
)

const maxConcurrency = 10_000

// MapConcurrent is [Map] for a function that waits, as on a web service. Each task has up to limit calls running, at most
// 10,000, and passes their results on in the order of the records.
//
// A call's context ends after half the message timeout. After an error the call is made again, after a pause that doubles
// from 10 ms to 5 s, for as long as it takes; later results and the next checkpoint wait for it. If the record is at fault,
// mark the error with [topology.Permanent], and the record goes to [Failures]. So does one on which the function panics.
func MapConcurrent[T, U any](in *Stream[T], id string, limit int, convert func(context.Context, T) (U, error)) *Stream[U] {
	n := in.node.pipeline.add(id, callSite())
	n.role, n.timing = relayRole, in.node.timing
	n.read(in.node, laneLink(in, n))
	n.needFunction(convert == nil)
	if limit < 1 || limit > maxConcurrency {
		n.problem("has a limit of %d, which must be from 1 to %d", limit, maxConcurrency)
	}
	out := newStream[U](n)
	n.declare = func(c *component) {
		c.wire(n.pipeline.builder.Bolt(id, func() topology.Bolt {
			return &concurrentBolt[T, U]{component: c, in: in, out: out, limit: limit, convert: convert}
		}))
	}
	return out
}

// A concurrentBolt makes each call on a goroutine of its own. One more, the passer, takes the calls in order, runs the fused
// operators on their results, and acks their tuples. Watermarks wait for those acks.
type concurrentBolt[T, U any] struct {
	component *component
	in        *Stream[T]
	out       *Stream[U]
	limit     int
	convert   func(context.Context, T) (U, error)

	// task belongs to the passer.
	task   *task
	caller *caller
	// running has an item for each call that has not ended, and queue has those that have not been passed on.
	running    chan struct{}
	queue      chan *pendingCall[T, U]
	stop       context.CancelFunc
	goroutines sync.WaitGroup
}

// A pendingCall is a record on its way, or with no tuple, a barrier.
type pendingCall[T, U any] struct {
	tuple    *flow.Tuple
	at, lane int64
	record   T
	// done is closed when the call has its result or its failure. For a barrier, the passer closes it.
	done    chan struct{}
	result  U
	failure *Failure
}

func (b *concurrentBolt[T, U]) Outputs() []topology.Stream { return b.component.outputs() }

func (b *concurrentBolt[T, U]) Prepare(ctx context.Context, public *topology.Task, out *topology.Collector) error {
	ctx, b.stop = context.WithCancel(ctx)
	b.task = newTask(ctx, b.component, public, (*flow.Collector)(out))
	b.caller = b.task.caller(b.component.head)
	b.caller.doesIO = true
	// The queue is longer than the limit, so that one slow call does not leave the others idle.
	b.running, b.queue = make(chan struct{}, b.limit), make(chan *pendingCall[T, U], 4*b.limit)
	next := output(b.task, b.out)
	b.goroutines.Go(func() { b.passResults(ctx, next) })
	return nil
}

func (b *concurrentBolt[T, U]) Execute(ctx context.Context, in *topology.Tuple) {
	if in.IsTick() {
		return
	}
	var a arrival
	a.read((*flow.Tuple)(in))
	call := &pendingCall[T, U]{tuple: (*flow.Tuple)(in), at: a.at, lane: a.key.Int(), done: make(chan struct{})}
	if err := decode(b.in.codec, &a, &call.record); err != nil {
		(*topology.Collector)(b.task.out).Fail(in, err)
		return
	}
	if sendUnlessEnded(ctx, b.queue, call) && sendUnlessEnded(ctx, b.running, struct{}{}) {
		b.goroutines.Go(func() { b.call(call) })
	}
}

func sendUnlessEnded[T any](ctx context.Context, to chan<- T, item T) bool {
	select {
	case to <- item:
		return true
	case <-ctx.Done():
		return false
	}
}

func (b *concurrentBolt[T, U]) call(call *pendingCall[T, U]) {
	defer func() { <-b.running }()
	t := b.task
	once := func() (err error) {
		ctx, cancel := context.WithTimeout(t.ctx, t.public.MessageTimeout()/2)
		defer cancel()
		call.result, err = b.convert(ctx, call.record)
		return err
	}
	var giveUp func(*Failure) error
	if t.catchers[""] != nil {
		giveUp = func(f *Failure) error {
			call.failure = f
			return nil
		}
	}
	err := b.caller.try(once)
	if err == nil || b.caller.persist(err, b.in.show(&call.record), once, giveUp) || call.failure != nil {
		close(call.done)
	}
}

func (b *concurrentBolt[T, U]) passResults(ctx context.Context, next func(*U)) {
	t := b.task
	lastReset := time.Now()
	for {
		var call *pendingCall[T, U]
		select {
		case call = <-b.queue:
		case <-ctx.Done():
			return
		}
		if call.tuple == nil {
			t.publish()
			close(call.done)
			continue
		}
		select {
		case <-call.done:
		case <-ctx.Done():
			return
		}
		b.pass(call, next)
		// The tuples behind this one have only been waiting for their turn.
		if time.Since(lastReset) > t.public.MessageTimeout()/8 {
			t.out.ResetTimeouts()
			lastReset = time.Now()
		}
	}
}

func (b *concurrentBolt[T, U]) pass(call *pendingCall[T, U], next func(*U)) {
	t := b.task
	t.countCall()
	t.at, t.lane = call.at, call.lane
	var err error
	if call.failure != nil {
		err = t.catchers[""](call.failure)
	} else {
		next(&call.result)
	}
	switch {
	case err != nil:
		t.out.Fail(call.tuple, err.Error())
	case t.ctx.Err() == nil: // otherwise an operator may have dropped the record
		t.out.Ack(call.tuple)
	}
}

// BeforeCheckpoint waits for the calls from before the barrier. The engine would lose patience with them, and mix in later ones.
func (b *concurrentBolt[T, U]) BeforeCheckpoint(ctx context.Context, _ int64) error {
	barrier := &pendingCall[T, U]{done: make(chan struct{})}
	sendUnlessEnded(ctx, b.queue, barrier)
	select {
	case <-barrier.done:
	case <-ctx.Done():
	}
	return nil
}

func (b *concurrentBolt[T, U]) Cleanup(context.Context) error {
	b.stop()
	b.goroutines.Wait()
	return nil
}
