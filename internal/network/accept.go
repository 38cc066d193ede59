package network

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"time"
)

// acceptPause follows a failure to accept. The likely cause is a lack of file descriptors, which passes.
const acceptPause = 100 * time.Millisecond

// AcceptAll gives each of a listener's connections to take, until the listener is closed. That is no error if ctx has ended.
func AcceptAll(ctx context.Context, listener net.Listener, log *slog.Logger, take func(net.Conn)) error {
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			take(conn)
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			log.Warn("cannot accept a connection", "address", listener.Addr(), "error", err)
			time.Sleep(acceptPause)
		}
	}
}
