package devserver

import (
	"bufio"
	"context"
	"net"
	"sync"
	"time"
)

const handshakeTimeout = 10 * time.Second

// A connection moves frames between a socket and the state. Its queue is bounded: it reads no request until the last
// reply is written, and each queued event used up a watch.
type connection struct {
	socket net.Conn
	queued chan struct{}

	writing sync.Mutex // held from taking frames off the queue until they are written, to keep their order
	mu      sync.Mutex
	queue   message
}

// serveConnection returns when the client or the state hangs up, or ctx ends.
func serveConnection(ctx context.Context, socket net.Conn, s *state) error {
	c := &connection{socket: socket, queued: make(chan struct{}, 1)}
	ctx, hangUp := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer hangUp()
	helpers.Go(func() { c.writeEvents(ctx) })
	helpers.Go(func() {
		<-ctx.Done()
		_ = socket.Close()
	})

	client := &client{send: c.enqueue, hangUp: hangUp, watches: newWatches()}
	requests := bufio.NewReader(socket)
	if err := c.shakeHands(requests, s, client); err != nil {
		return err
	}
	for {
		frame, err := readFrame(requests)
		if err != nil {
			return err
		}
		xid, r, err := decodeRequest(frame)
		if err != nil {
			return err
		}
		goesOn := s.handle(client, xid, r, time.Now())
		if err := c.flush(); err != nil || !goesOn {
			return err
		}
	}
}

func (c *connection) shakeHands(requests *bufio.Reader, s *state, client *client) error {
	if err := c.socket.SetReadDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	frame, err := readFrame(requests)
	if err != nil {
		return err
	}
	h, err := decodeHandshake(frame)
	if err != nil {
		return err
	}
	refusal := s.attach(client, h, time.Now())
	if err := c.flush(); err != nil {
		return err
	}
	if refusal != nil {
		return refusal
	}
	return c.socket.SetReadDeadline(time.Time{})
}

func (c *connection) enqueue(frame message) {
	c.mu.Lock()
	c.queue = c.queue.bytes(frame)
	c.mu.Unlock()
	select {
	case c.queued <- struct{}{}:
	default:
	}
}

// writeEvents sends what other clients' changes queue. The reading side notices a broken socket.
func (c *connection) writeEvents(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.queued:
			if c.flush() != nil {
				return
			}
		}
	}
}

func (c *connection) flush() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	frames := c.queue
	c.queue = nil
	c.mu.Unlock()
	if len(frames) == 0 {
		return nil
	}
	_, err := c.socket.Write(frames)
	return err
}
