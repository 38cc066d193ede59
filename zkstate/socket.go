package zkstate

import (
	"context"
	"encoding/binary"
	"net"
)

const (
	// opcodeOffset skips a request's length and xid.
	opcodeOffset = 8
	opSetWatches = 101
)

// A socket can keep replies from the library until that has asked for its watches back. Requests that were queued when
// the last connection broke go out first, and a reply to one would move the zxid that the watches are restored from.
type socket struct {
	net.Conn
	held    <-chan struct{}
	release func()
}

// holdReplies must be called before the library starts its I/O goroutines. With no watch to restore, the hold times out.
func (s *socket) holdReplies(ctx context.Context) {
	ctx, s.release = context.WithTimeout(ctx, rewatchPause)
	s.held = ctx.Done()
}

func (s *socket) Read(p []byte) (int, error) {
	if s.held != nil {
		<-s.held
	}
	return s.Conn.Read(p)
}

// Write is given one whole request at a time. If it fails it closes the connection, and leaves the next Read to say so:
// the library deadlocks if it is told that a password could not be sent again.
func (s *socket) Write(request []byte) (int, error) {
	if s.held != nil && binary.BigEndian.Uint32(request[opcodeOffset:]) == opSetWatches {
		s.release()
	}
	if _, err := s.Conn.Write(request); err != nil {
		_ = s.Close()
	}
	return len(request), nil
}
