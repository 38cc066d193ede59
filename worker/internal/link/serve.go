// Package link is the wire between two workers of a topology, after their handshake.
//
// The worker that dials sends batches, and word of congested cycles. The other sends back credit, verdicts for the
// dialler's spouts, and word of losses, so none of these ever queues behind data. Nothing is retransmitted.
package link

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/flow"
)

// A Receiver takes the frames of one connection, without blocking. An error ends the connection.
type Receiver interface {
	// Batch takes marks too, and may keep the batch's Data.
	Batch(flow.Batch) error
	Credit(flow.Credit) error
	// Verdicts may not keep its argument.
	Verdicts(*flow.Verdicts) error
	Lost(task int) error
	Congested(cycle int, congested bool) error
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

const (
	readBufferBytes = 128 << 10
	ackSize         = 16
	rejectionSize   = 16
	markSize        = 8
	// maxControlBytes limits every frame but a batch.
	maxControlBytes = 4 + flow.MaxVerdicts*(rejectionSize+flow.MaxMessageBytes)
)

var errMalformed = errors.New("malformed frame")

func uint32At(data []byte, i int) int { return int(binary.LittleEndian.Uint32(data[4*i:])) }

func readFrames(conn io.Reader, receiver Receiver) error {
	r := bufio.NewReaderSize(conn, readBufferBytes)
	var control []byte
	var verdicts flow.Verdicts
	for {
		raw, err := r.Peek(headerSize)
		if err != nil {
			return err
		}
		h := header{uint32At(raw, 0), uint32At(raw, 1), uint32At(raw, 2), uint32At(raw, 3), uint32At(raw, 4)}
		_, _ = r.Discard(headerSize) // it was just peeked

		switch {
		case h.kind == kindBatch && h.c > 0 && h.size <= flow.MaxBatchBytes:
			var data []byte
			if data, err = readOwn(r, h.size); err == nil {
				err = receiver.Batch(flow.Batch{From: h.a, To: h.b, Tuples: h.c, Data: data})
			}
		case h.size <= maxControlBytes:
			control = slices.Grow(control[:0], h.size)[:h.size]
			if _, err = io.ReadFull(r, control); err == nil {
				err = dispatch(h, control, &verdicts, receiver)
			}
		default:
			err = errMalformed
		}
		if err != nil {
			return fmt.Errorf("frame of kind %d and %d bytes: %w", h.kind, h.size, err)
		}
	}
}

// readOwn returns the next size bytes in new memory, which it does not clear first if they fit r's buffer.
func readOwn(r *bufio.Reader, size int) ([]byte, error) {
	if size > r.Size() {
		data := make([]byte, size)
		_, err := io.ReadFull(r, data)
		return data, err
	}
	buffered, err := r.Peek(size)
	data := bytes.Clone(buffered)
	_, _ = r.Discard(len(data)) // it was just peeked
	return data, err
}

func dispatch(h header, body []byte, verdicts *flow.Verdicts, receiver Receiver) error {
	switch {
	case h.kind == kindCredit && len(body) == 16:
		return receiver.Credit(flow.Credit{
			From: h.a, To: h.b,
			Executed: flow.Amount{Tuples: h.c, Bytes: uint32At(body, 0)},
			Limit:    flow.Amount{Tuples: uint32At(body, 1), Bytes: uint32At(body, 2)},
			Run:      uint32At(body, 3),
		})
	case h.kind == kindVerdicts && decodeVerdicts(h, body, verdicts):
		return receiver.Verdicts(verdicts)
	case h.kind == kindMark && len(body) == markSize:
		return receiver.Batch(flow.Batch{From: h.a, To: h.b, Mark: flow.Mark{Micros: int64(binary.LittleEndian.Uint64(body)), Idle: h.c == 1}})
	case h.kind == kindLost:
		return receiver.Lost(h.a)
	case h.kind == kindCongested:
		return receiver.Congested(h.a, h.b == 1)
	default:
		return errMalformed
	}
}

func decodeVerdicts(h header, body []byte, v *flow.Verdicts) (ok bool) {
	if 4+h.b*ackSize+h.c*8 > len(body) {
		return false
	}
	root := func() flow.Root { return flow.Root(binary.LittleEndian.Uint64(body)) }
	*v = flow.Verdicts{Spout: h.a, Bolt: uint32At(body, 0), Acks: v.Acks[:0], Resets: v.Resets[:0], Rejections: v.Rejections[:0]}
	body = body[4:]
	for range h.b {
		v.Acks = append(v.Acks, flow.Ack{Root: root(), Edges: binary.LittleEndian.Uint64(body[8:])})
		body = body[ackSize:]
	}
	for range h.c {
		v.Resets = append(v.Resets, root())
		body = body[8:]
	}
	for len(body) >= rejectionSize && uint32At(body, 3) <= len(body)-rejectionSize {
		end := rejectionSize + uint32At(body, 3)
		v.Rejections = append(v.Rejections, flow.Rejection{Root: root(), Task: uint32At(body, 2), Message: string(body[rejectionSize:end])})
		body = body[end:]
	}
	return len(body) == 0
}
