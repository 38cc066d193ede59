package mesh

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/internal/wait"
)

// maxHandshakes limits the connections that have not yet proved themselves. More wait in the listener's backlog.
const maxHandshakes = 1024

// acceptAll serves each connection on a goroutine of its own until ctx ends. It then closes listener, and waits for them.
func acceptAll(ctx context.Context, listener net.Listener, log *slog.Logger, serve func(conn net.Conn, handshakeEnded func())) {
	var connections sync.WaitGroup
	defer connections.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	handshakes := make(chan struct{}, maxHandshakes)
	for {
		handshakes <- struct{}{}
		conn, err := listener.Accept()
		if err == nil {
			connections.Go(func() { serve(conn, func() { <-handshakes }) })
			continue
		}
		<-handshakes
		if wait.For(ctx, 100*time.Millisecond) != nil {
			return
		}
		log.Warn("cannot accept a link", "error", err)
	}
}

// DialDelays returns the pauses between attempts to reach a worker. They are short enough to find one that has just
// restarted.
func DialDelays() backoff.ExponentialBackOff {
	return backoff.ExponentialBackOff{InitialInterval: 2 * time.Millisecond, Multiplier: 1.3, MaxInterval: 200 * time.Millisecond}
}

// call makes one attempt to open a link to a peer.
func (s Setup) call(ctx context.Context, to peer, run int64) (net.Conn, error) {
	conn, err := s.Dial(ctx, to.address)
	if err != nil {
		return nil, err
	}
	caller := handshake.Caller{From: newPeer(s.Self).identity, To: to.identity, Run: run}
	if err := handshake.Introduce(ctx, conn, s.Secret, caller); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
