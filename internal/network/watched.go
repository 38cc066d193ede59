package network

import (
	"context"
	"net"
	"time"
)

// maxSilence is how long the other machine may leave a watched connection unanswered. Left alone, TCP tries ever more
// rarely, and would resume up to two minutes after a partition had ended.
const maxSilence = 10 * time.Second

// DialWatched is [Dial] for a connection that breaks once its peer is silent, whether or not it has anything to send.
func DialWatched(ctx context.Context, address string) (net.Conn, error) {
	const probes = 5
	dialer := net.Dialer{
		Timeout: dialTimeout, Control: limitRetransmission,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: maxSilence / 2, Interval: maxSilence / 2 / probes, Count: probes},
	}
	return dialer.DialContext(ctx, "tcp", address)
}
