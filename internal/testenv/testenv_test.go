package testenv

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/galestream/gale/internal/network"
)

func TestFreePortsDifferThoughNoneIsOpened(t *testing.T) {
	// Without reservations, this many random picks would collide almost surely.
	const picks = 700
	seen := map[int]bool{}
	for range picks {
		seen[FreePort(t)] = true
	}
	if len(seen) != picks {
		t.Errorf("got %d different ports of %d", len(seen), picks)
	}
}

// proxied starts a proxy, and returns a function that gives both ends of a new connection through it.
func proxied(t *testing.T) (*Proxy, func() (client, server net.Conn)) {
	t.Helper()
	listener, err := network.Listen(t.Context(), nil, FreePort(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	proxy := StartProxy(t, listener.Addr().String())
	return proxy, func() (client, server net.Conn) {
		client = dial(t, proxy)
		server, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = server.Close() })
		return client, server
	}
}

func dial(t *testing.T, proxy *Proxy) net.Conn {
	t.Helper()
	conn, err := network.Dial(t.Context(), proxy.Address())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func readAll(conn net.Conn, wait time.Duration) (string, error) {
	_ = conn.SetReadDeadline(time.Now().Add(wait))
	data, err := io.ReadAll(conn)
	return string(data), err
}

func TestAFrozenProxyDelaysBytesAndCloses(t *testing.T) {
	proxy, connect := proxied(t)
	client, server := connect()
	proxy.Freeze()
	_, _ = io.WriteString(client, "held")
	_ = client.Close()
	if got, err := readAll(server, 100*time.Millisecond); got != "" || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("while frozen, read %q and %v", got, err)
	}
	proxy.Restore()
	if got, err := readAll(server, Patience); got != "held" || err != nil {
		t.Errorf("after the thaw, read %q and %v", got, err)
	}
}

func TestARefusingProxyClosesOldAndNewConnections(t *testing.T) {
	proxy, connect := proxied(t)
	client, server := connect()
	proxy.Refuse()
	for _, conn := range []net.Conn{client, server, dial(t, proxy)} {
		if _, err := readAll(conn, Patience); err != nil {
			t.Errorf("got %v, want the connection closed", err)
		}
	}
	proxy.Restore()
	client, server = connect()
	_, _ = io.WriteString(server, "back")
	_ = server.Close()
	if got, err := readAll(client, Patience); got != "back" || err != nil {
		t.Errorf("once restored, read %q and %v", got, err)
	}
}
