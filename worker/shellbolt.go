package worker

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

// A shellBolt feeds its child from the task's goroutine, and obeys it from another.
type shellBolt struct {
	shellParent
	inputs  *childInputs
	anchors []*flow.Tuple

	// sending keeps heartbeats in the order in which they were counted.
	sending sync.Mutex
	encoded []byte

	// deaf is closed, with its cause set, when no more can be received.
	deaf       chan struct{}
	cause      error
	goroutines sync.WaitGroup
}

// open waits for the answer to a first heartbeat, so that no tuple goes to a child that is still starting.
func (b *shellBolt) open(ctx context.Context) error {
	if err := b.startChild(ctx); err != nil {
		return err
	}
	b.inputs, b.deaf = newChildInputs(b.task), make(chan struct{})
	b.child.Send([]byte(multilang.Heartbeat))
	defer context.AfterFunc(ctx, func() { b.child.Hurry(0) })()
	for b.message.Command != multilang.Sync {
		if err := protect(b.obey); err != nil {
			return b.child.Fail(fmt.Errorf("%w before it answered its first heartbeat with a sync", err))
		}
	}
	b.goroutines.Go(b.listen)
	b.goroutines.Go(b.beat)
	return nil
}

func (b *shellBolt) serve(ctx context.Context) error {
	b.whileRunning(ctx, b.deaf, b.feed)
	if ctx.Err() != nil {
		return nil
	}
	// The child's last acks count, unless its emits are waiting for credit.
	select {
	case <-b.deaf:
		return b.lose(b.cause)
	case <-time.After(multilang.LastWords):
		return b.lose(multilang.ErrClosed)
	}
}

// feed keeps up to topology.shellbolt.max.pending tuples on their way to the child, and tops them up by halves.
func (b *shellBolt) feed(ctx context.Context) {
	feed, hand := b.newFeed(true, b.inputs.mark), &b.inHand
	most := config.ShellBoltPending.Get(b.component.Config)
	for b.inputs.awaitUnconsumed(ctx, most/2) {
		select {
		case <-feed.ticks():
			b.sendTick(flow.NewTick(feed.tickInterval))
		default:
		}
		if hand.given == len(hand.tuples) {
			*hand = openBatch{}
			if tick, ok := feed.next(ctx); !ok {
				return
			} else if tick != nil {
				b.sendTick(tick)
				continue
			}
		}
		b.sendTuples(feed, most)
	}
}

// sendTuples writes what is at hand, and then a heartbeat, whose sync shows that the child has consumed it.
func (b *shellBolt) sendTuples(feed *feed, most int) {
	b.sending.Lock()
	defer b.sending.Unlock()
	hand, sinceHeartbeat := &b.inHand, 0
	room, stride := b.inputs.room(most)
	for room > 0 && (hand.given < len(hand.tuples) || feed.take()) {
		if sinceHeartbeat == stride {
			b.addHeartbeat()
			sinceHeartbeat = 0
		}
		tuples := hand.tuples[hand.given:]
		tuples = tuples[:min(len(tuples), room, stride-sinceHeartbeat)]
		hand.given, room, sinceHeartbeat = hand.given+len(tuples), room-len(tuples), sinceHeartbeat+len(tuples)
		first := b.inputs.give(hand.Batch, tuples)
		for i := range tuples {
			b.outbox.Trace(&tuples[i])
			b.addTuple(first+int64(i), &tuples[i])
		}
	}
	b.addHeartbeat()
	b.flush()
}

// sendTick drops a tick if the child has yet to get through the one before.
func (b *shellBolt) sendTick(tick *flow.Tuple) {
	b.sending.Lock()
	defer b.sending.Unlock()
	if b.inputs.giveTick() {
		b.addTuple(tickID, tick)
		b.addHeartbeat()
		b.flush()
	}
}

func (b *shellBolt) addTuple(id int64, t *flow.Tuple) {
	var err error
	if b.encoded, err = multilang.AppendTuple(b.encoded, id, t); err != nil {
		b.out.Fail(t, err.Error())
		b.report(err)
	}
}

func (b *shellBolt) addHeartbeat() {
	b.inputs.countHeartbeat()
	b.encoded = append(b.encoded, multilang.Heartbeat...)
}

func (b *shellBolt) flush() {
	b.child.Send(b.encoded)
	if b.encoded = b.encoded[:0]; cap(b.encoded) > multilang.MaxSpareBytes {
		b.encoded = nil
	}
}

func (b *shellBolt) beat() {
	ticker := time.NewTicker(max(time.Millisecond, min(heartbeatInterval, b.child.Timeout/4)))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-b.deaf:
			return
		}
		b.sending.Lock()
		b.addHeartbeat()
		b.flush()
		b.sending.Unlock()
		for _, t := range b.inputs.forgetOld() {
			b.out.Fail(t, "the child holds tuples that fill a quarter of "+config.WorkerMemoryMB.Name+", and this was the oldest")
		}
	}
}

// listen obeys the child for as long as it can. An emit may panic, in a custom grouping.
func (b *shellBolt) listen() {
	defer close(b.deaf)
	b.cause = protect(func() (err error) {
		for err == nil {
			err = b.obey()
		}
		return err
	})
}

func (b *shellBolt) obey() error {
	m := &b.message
	if err := b.child.Receive(m); err != nil {
		return err
	}
	switch m.Command {
	case multilang.Emit:
		return b.emitAnchored()
	case multilang.Ack, multilang.Fail:
		b.settle()
	case multilang.Sync:
		b.inputs.synced()
	case multilang.Metrics:
		b.measure()
	default:
		b.log.Warn("the child sent an unknown command", "command", m.Command)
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
		if b.anchors = append(b.anchors, anchor); err != nil {
			problem = err
		}
	}
	if problem == nil {
		return b.emit(b.anchors, nil)
	}
	out := b.collector()
	out.Refuse(b.anchors, problem)
	return b.answer(nil)
}

func (b *shellBolt) settle() {
	t, err := b.inputs.take(b.message.ID)
	switch {
	case err != nil:
		b.report(fmt.Errorf("the child's %s was ignored: %w", b.message.Command, err))
	case t == nil:
	case b.message.Command == multilang.Ack:
		b.out.Ack(t)
	default:
		b.out.Fail(t, "the child failed the tuple")
	}
	b.inputs.release()
}

func (b *shellBolt) abandon(message string) {
	b.outbox.FailHeld(message, b.inHand.tuples[b.inHand.given:])
	b.inputs.writeOff()
}

func (b *shellBolt) close(context.Context) error {
	b.child.Stop(b.patience())
	b.goroutines.Wait()
	return nil
}
