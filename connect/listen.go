package connect

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/galestream/gale/internal/network"
)

// IsLoopback reports whether host, as written, can only mean this machine.
func IsLoopback(host string) bool { return network.IsLoopback(host) }

// Listen opens a TCP port for a connector's server, with TLS unless settings is nil. Only a loopback host can do without.
func Listen(ctx context.Context, host string, port int, settings *tls.Config) (net.Listener, error) {
	if settings == nil && !IsLoopback(host) {
		return nil, fmt.Errorf("other machines can reach %q, so it needs TLS", host)
	}
	listener, err := network.ListenForConnector(ctx, host, port)
	if err != nil || settings == nil {
		return listener, err
	}
	return tls.NewListener(listener, settings), nil
}
