package zkstate

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

// A briefConn breaks as soon as its handshake is over.
type briefConn struct {
	net.Conn
	writes int
}

func (c *briefConn) Write(p []byte) (int, error) {
	c.writes++
	if c.writes > 1 {
		_ = c.Close()
	}
	return c.Conn.Write(p)
}

func TestABreakWhileThePasswordIsSentAgainDoesNotCostTheSession(t *testing.T) {
	c := connect(t, startZooKeeper(t), password("gale:secret"))
	first := linkOf(t, c)
	var dials atomic.Int64
	first.mu.Lock()
	dial := c.dial
	c.dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		if err == nil && dials.Add(1) == 1 {
			conn = &briefConn{Conn: conn}
		}
		return conn, err
	}
	first.mu.Unlock()

	first.hangUp()
	testenv.Eventually(t, "a third connection", func() bool { return dials.Load() >= 2 })
	if linkOf(t, c).session != first.session {
		t.Error("the session was given up")
	}
}
