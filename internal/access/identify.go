package access

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
)

const handshakeTimeout = 10 * time.Second

// Identify completes any TLS handshake of an accepted connection, so that nothing of a stranger's is decoded. It returns
// how to learn the caller. Without TLS that means asking the kernel, which a connection that makes no call is spared.
func Identify(ctx context.Context, conn net.Conn, conf config.Config) (func() Caller, error) {
	secure, isSecure := conn.(*tls.Conn)
	if !isSecure {
		return sync.OnceValue(func() Caller { return PlainCaller(conn, conf) }), nil
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	err := secure.HandshakeContext(ctx)
	caller := CallerOf(new(secure.ConnectionState()))
	return func() Caller { return caller }, err
}
