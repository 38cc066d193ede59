// Package link is the wire between two workers of a topology, after their handshake.
//
// The worker that dials sends events, and word of pressure in cycles. The other sends back credit, replies for the
// dialler's spouts, and word of losses, so none of these ever queues behind data. Nothing is retransmitted.
package link

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/flow/track"
)

// A Receiver takes the frames of one connection, without blocking. An error ends the connection.
type Receiver interface {
	// Event may keep the event's Data only if the event says so.
	Event(flow.Event) error
	Credit(flow.Credit) error
	// Reply may not keep its argument.
	Reply(*track.Reply) error
	Lost(task int) error
	Pressure(p flow.CyclePressure, isOn bool) error
}

// Serve carries frames both ways, after the handshake, until ctx ends or the connection breaks. It then closes conn,
// ends the queue and says why.
func Serve(ctx context.Context, conn net.Conn, queue *Queue, receiver Receiver) error {
	defer queue.End()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return queue.writeTo(ctx, conn) })
	group.Go(func() error { return readFrames(conn, receiver) })
	<-ctx.Done()
	_ = conn.Close()
	return group.Wait()
}

const readBufferBytes = 128 << 10

// A reader gives the frames of one connection to its receiver.
type reader struct {
	*bufio.Reader
	receiver Receiver
	// body and reply are reused for each frame that is not a batch.
	body  []byte
	reply track.Reply
}

func readFrames(conn io.Reader, receiver Receiver) error {
	r := &reader{Reader: bufio.NewReaderSize(conn, readBufferBytes), receiver: receiver}
	for {
		raw, err := r.Peek(headerSize)
		if err != nil {
			return err
		}
		h := decodeHeader(raw)
		_, _ = r.Discard(headerSize) // it was just peeked
		if h.kind == kindBatch {
			err = r.readBatch(h)
		} else {
			err = r.readControl(h)
		}
		if err != nil {
			return fmt.Errorf("frame of kind %d and %d bytes: %w", h.kind, h.size, err)
		}
	}
}

func (r *reader) readBatch(h header) (err error) {
	if h.size > flow.MaxBatchBytes {
		return errMalformed
	}
	e := flow.Event{Kind: flow.KindData, From: h.a, To: h.b, Tuples: h.c, IsDataOwn: h.size > r.Size()}
	if e.IsDataOwn {
		e.Data = make([]byte, h.size)
		_, err = io.ReadFull(r, e.Data)
	} else {
		e.Data, err = r.Peek(h.size)
		_, _ = r.Discard(len(e.Data)) // they were just peeked, and stay in the buffer until the next read
	}
	if err != nil {
		return err
	}
	return r.receiver.Event(e)
}

func (r *reader) readControl(h header) error {
	if h.size > maxControlBytes {
		return errMalformed
	}
	r.body = slices.Grow(r.body[:0], h.size)[:h.size]
	if _, err := io.ReadFull(r, r.body); err != nil {
		return err
	}
	switch {
	case h.kind == kindCredit && h.size == creditSize:
		return r.receiver.Credit(decodeCredit(h, r.body))
	case h.kind == kindReply && decodeReply(h, r.body, &r.reply):
		return r.receiver.Reply(&r.reply)
	case h.kind == kindLost:
		return r.receiver.Lost(h.a)
	case h.kind == kindPressure && h.b < int(flow.Pressures):
		return r.receiver.Pressure(flow.CyclePressure{Cycle: h.a, Pressure: flow.Pressure(h.b)}, h.c == 1)
	}
	if e, isEvent := decodeEvent(h, r.body); isEvent {
		return r.receiver.Event(e)
	}
	return errMalformed
}
