package link

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
)

const (
	// MaxBodyBytes is the most that drpc.max_buffer_size can be.
	MaxBodyBytes    = 32 << 20
	maxMessageBytes = MaxBodyBytes + 64<<10

	pingInterval = 2 * time.Second
	// maxSilence is how long a link may stand still before it counts as broken, as it does when a process is frozen.
	maxSilence = 10 * time.Second
	// lastWriteTime is how long an end that stops has for the messages that it has queued.
	lastWriteTime = 200 * time.Millisecond
)

// Arguments and results may hold any bytes. The options are valid, so there is no error.
var decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()

// Open greets a server on conn, and waits for it to accept the link.
func Open(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(maxSilence)); err != nil {
		return err
	}
	if _, err := io.WriteString(conn, Greeting); err != nil {
		return err
	}
	reply, err := read(conn)
	if err != nil {
		return fmt.Errorf("it did not answer as Gale's DRPC server does: %w", err)
	}
	if reply.Verb == Refuse {
		return errors.New(reply.Body)
	}
	return nil
}

// Reply answers a greeting. It accepts the link if refusal is nil.
func Reply(conn net.Conn, refusal error) error {
	reply := Message{Verb: Ping}
	if refusal != nil {
		reply = Message{Verb: Refuse, Body: refusal.Error()}
	}
	return write(conn, bufio.NewWriter(conn), []Message{reply}, maxSilence)
}

// Run sends what is put in outbox, and gives receive what arrives, until the link breaks or ctx ends. It closes conn,
// and returns the cause.
func Run(ctx context.Context, conn net.Conn, outbox *Outbox, receive func(Message)) error {
	ctx, end := context.WithCancelCause(ctx)
	var sending sync.WaitGroup
	sending.Go(func() {
		end(sendAll(ctx, conn, outbox))
		_ = conn.Close()
	})
	end(receiveAll(conn, receive))
	sending.Wait()
	return context.Cause(ctx)
}

func sendAll(ctx context.Context, conn net.Conn, outbox *Outbox) error {
	// This also cuts short a write to a peer that has stopped reading.
	defer context.AfterFunc(ctx, func() { _ = conn.SetWriteDeadline(time.Now().Add(lastWriteTime)) })()
	writer := bufio.NewWriter(conn)
	pings := time.NewTicker(pingInterval)
	defer pings.Stop()
	messages := outbox.Take()
	for {
		if err := write(conn, writer, messages, maxSilence); err != nil {
			return err
		}
		select {
		case <-outbox.Ready():
			messages = outbox.Take()
		case <-pings.C:
			messages = []Message{{Verb: Ping}}
		case <-ctx.Done():
			return write(conn, writer, outbox.Take(), lastWriteTime)
		}
	}
}

func write(conn net.Conn, writer *bufio.Writer, messages []Message, patience time.Duration) error {
	for _, m := range messages {
		data, err := cbor.Marshal(m)
		if err != nil {
			return err
		}
		if err := conn.SetWriteDeadline(time.Now().Add(patience)); err != nil {
			return err
		}
		// The writer keeps its first error for Flush.
		_, _ = writer.Write(binary.BigEndian.AppendUint32(nil, uint32(len(data))))
		_, _ = writer.Write(data)
	}
	return writer.Flush()
}

func receiveAll(conn net.Conn, receive func(Message)) error {
	reader := bufio.NewReader(conn)
	for {
		if err := conn.SetReadDeadline(time.Now().Add(maxSilence)); err != nil {
			return err
		}
		m, err := read(reader)
		if err != nil {
			return err
		}
		receive(m)
	}
}

func read(from io.Reader) (m Message, _ error) {
	var size uint32
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return m, err
	}
	if size > maxMessageBytes {
		return m, fmt.Errorf("a message claims %d bytes, and may have %d", size, maxMessageBytes)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(from, data); err != nil {
		return m, err
	}
	err := decoding.Unmarshal(data, &m)
	return m, err
}
