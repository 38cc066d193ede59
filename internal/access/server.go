package access

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"time"

	"github.com/galestream/gale/internal/wait"
)

const (
	// firstLoginUID is where Linux distributions end the accounts of services, and begin those of people.
	firstLoginUID = 1000
	acceptPoll    = 5 * time.Millisecond
)

// CheckServer is for a dialled connection without TLS, before a password is sent on it. Any user can listen on a port
// whose server is down, so on Linux a server on loopback must be run by an admin, or by a service's account.
func CheckServer(ctx context.Context, conn net.Conn) error {
	server, isTCP := conn.RemoteAddr().(*net.TCPAddr)
	if runtime.GOOS != "linux" || !isTCP || !server.IP.IsLoopback() {
		return nil
	}
	for {
		uid, err := peerUID(conn)
		switch {
		case errors.Is(err, errNoOwner): // it has not been accepted yet
			if err := wait.For(ctx, acceptPoll); err != nil {
				return fmt.Errorf("%s did not accept the connection: %w", server, err)
			}
			continue
		case errors.Is(err, errElsewhere): // only root can forward a port, as into a container
			return nil
		case err != nil:
			return err
		}
		owner := callerByUser(uid)
		if uid < firstLoginUID || owner.Role == Admin {
			return nil
		}
		return fmt.Errorf("%s is served by the user %s, who may be posing as the server: stop that program or, if it is the right one, "+
			"add the user to the daemons' group", server, owner.Name)
	}
}
