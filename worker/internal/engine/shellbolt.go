package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/worker/internal/multilang"
)

const (
	// heartbeatInterval is shortened to fit a short timeout.
	heartbeatInterval = time.Second
	// tickID is the id of every tick. A child may ack it or anchor to it, to no effect.
	tickID = -2
)

// A shellBolt is the adapter of a bolt that is a child process. The loop writes to the child. One more goroutine reads
// and obeys its messages, and another sends it heartbeats.
type shellBolt struct {
	shellParent
	inputs *childInputs
	// anchors are those of the emit that has just been received.
	anchors []*flow.Tuple
	// checkpointed is the task's feed, or nil in a tracked topology. With it, failedLast are the tuples that the child has
	// failed since its last ack or sync.
	checkpointed *checkpointedFeed
	failedLast   []fingerprint

	// sending keeps heartbeats in the order in which they were counted. encoded is what is being written under it.
	sending sync.Mutex
	encoded []byte

	// readEnded is closed, with readError set, when no more can be read from the child.
	readEnded chan struct{}
	readError error
}

// open waits for the answer to a first heartbeat, so that no tuple goes to a child that is still starting.
func (b *shellBolt) open(ctx context.Context) error {
	if err := b.startChild(ctx); err != nil {
		return err
	}
	b.inputs = newChildInputs(b.instance)
	if feed, isCheckpointed := b.feed.(*checkpointedFeed); isCheckpointed {
		b.checkpointed, feed.childGate = feed, childGate{inputs: b.inputs}
	}
	b.child.Send([]byte(multilang.Heartbeat))
	defer context.AfterFunc(ctx, func() { b.child.Hurry(0) })()
	if err := isolate(b.obeyUntilSync); err != nil {
		return b.child.Fail(fmt.Errorf("%w before it answered its first heartbeat with a sync", err))
	}
	b.readEnded = make(chan struct{})
	b.goroutines.Go(b.read)
	b.goroutines.Go(b.sendHeartbeats)
	b.endLoopWithChild(ctx, b.readEnded)
	return nil
}

// process writes as many tuples as the child has room for, and then a heartbeat, whose sync shows that the child has
// consumed them.
func (b *shellBolt) process(ctx context.Context, st *step) error {
	if st.tuples[0].IsTick() {
		b.sendTick(st.take())
		return nil
	}
	room, stride := b.inputs.awaitRoom(ctx)
	b.sending.Lock()
	defer b.sending.Unlock()
	for room = min(room, st.left()); room > 0; {
		p := st.detach(min(room, stride))
		room -= len(p.tuples)
		firstID := b.inputs.give(p)
		for i := range p.tuples {
			b.addTuple(firstID+int64(i), &p.tuples[i])
		}
		b.addHeartbeat()
	}
	b.send()
	return nil
}

// sendTick drops a tick if the child has yet to get through the one before.
func (b *shellBolt) sendTick(tick *flow.Tuple) {
	b.sending.Lock()
	defer b.sending.Unlock()
	if b.inputs.giveTick() {
		b.addTuple(tickID, tick)
		b.addHeartbeat()
		b.send()
	}
}

func (b *shellBolt) addTuple(id int64, t *flow.Tuple) {
	b.traceExecute(t)
	if b.hooks.executes != nil {
		b.tellExecuted(t, 0)
	}
	var err error
	b.encoded, err = multilang.AppendTuple(b.encoded, id, t)
	if err == nil {
		return
	}
	if held := b.inputs.withdraw(id); held != nil {
		b.out.Fail(held, err.Error())
	}
	b.report(err)
}

func (b *shellBolt) addHeartbeat() {
	b.inputs.countHeartbeat()
	b.encoded = append(b.encoded, multilang.Heartbeat...)
}

func (b *shellBolt) send() {
	b.child.Send(b.encoded)
	b.encoded = b.encoded[:0]
	if cap(b.encoded) > multilang.MaxSpareBytes {
		b.encoded = nil
	}
}

// sendHeartbeats keeps an idle child answering, and forgets the tuples that it has held for too long.
func (b *shellBolt) sendHeartbeats() {
	ticker := time.NewTicker(max(time.Millisecond, min(heartbeatInterval, b.child.Timeout/4)))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-b.readEnded:
			return
		}
		b.sending.Lock()
		b.addHeartbeat()
		b.send()
		b.sending.Unlock()
		for _, t := range b.inputs.forgetOld() {
			b.out.Fail(t, "the child holds tuples that fill its share of "+config.WorkerMemoryMB.Name+", and this was the oldest")
		}
	}
}

// read obeys the child for as long as it can. An emit may crash, in a custom grouping.
func (b *shellBolt) read() {
	obeyAll := func() (err error) {
		for err == nil {
			err = b.obey()
		}
		return err
	}
	guard(obeyAll, func(err error) {
		b.readError = err
		close(b.readEnded)
	})
}

func (b *shellBolt) obeyUntilSync() (err error) {
	for err == nil && b.message.Command != multilang.Sync {
		err = b.obey()
	}
	return err
}

// obey waits for the child's next message, and does what it says.
func (b *shellBolt) obey() error {
	if err := b.child.Receive(&b.message); err != nil {
		return err
	}
	switch b.message.Command {
	case multilang.Emit:
		return b.emitAnchored()
	case multilang.Ack, multilang.Fail:
		b.settle()
	case multilang.Sync:
		b.failedLast = nil
		b.inputs.countSync()
	case multilang.Metrics:
		b.updateMetric()
	default:
		b.log.Warn("the child sent an unknown command", "command", b.message.Command)
	}
	return nil
}

var errAnchorSettled = errors.New("it is anchored to a tuple that was already acked or failed; emit first, then ack")

func (b *shellBolt) emitAnchored() error {
	defer func() { clear(b.anchors) }()
	var problem error
	b.anchors = b.anchors[:0]
	for _, id := range b.message.Anchors {
		anchor, err := b.inputs.find(id)
		if err != nil {
			problem = err
		}
		b.anchors = append(b.anchors, anchor)
	}
	if problem == nil {
		return b.emit(b.anchors, nil)
	}
	out := b.messageCollector()
	out.Refuse(b.anchors, problem)
	return b.answerEmit(nil)
}

func (b *shellBolt) settle() {
	t, err := b.inputs.take(b.message.ID)
	switch {
	case err != nil:
		b.report(fmt.Errorf("the child's %s was ignored: %w", b.message.Command, err))
	case t == nil:
	case b.message.Command == multilang.Ack:
		b.forgetChildError()
		b.failedLast = nil
		if b.engine.holdLimits.areInForce(b.layout) {
			b.engine.holdLimits.lift(fingerprintOf(b.component, t))
		}
		b.out.Ack(t)
	default:
		if b.checkpointed != nil {
			b.failedLast = append(b.failedLast, fingerprintOf(b.component, t))
		}
		b.out.Fail(t, "the child failed the tuple"+b.forgetChildError())
	}
	b.inputs.finishConsumed()
}

func (*shellBolt) advance(_ context.Context, heard flow.Watermark) flow.Watermark { return heard }

// quiesce leaves a child alone if its task is stopping. Otherwise the loop has ended because the child is lost.
func (b *shellBolt) quiesce() error {
	if b.isStopping() {
		return nil
	}
	defer b.inputs.finishAll()
	// The child's last acks count, unless its emits are waiting for credit.
	select {
	case <-b.readEnded:
		if b.checkpointed != nil {
			b.checkpointed.noteChildEnd(b.inputs, b.failedLast)
		}
		return b.lose(b.readError)
	case <-time.After(multilang.LastWords):
		return b.lose(multilang.ErrClosed)
	}
}
