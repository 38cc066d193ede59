//go:build linux

package access

import (
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
)

// accept listens on loopback, and returns the server's end of the connection that dial makes.
func accept(t *testing.T, dial func(port int)) net.Conn {
	t.Helper()
	listener, err := network.Listen(t.Context(), nil, 0)
	testenv.Must(t, err)
	defer listener.Close()
	dial(network.PortOf(listener))
	conn, err := listener.Accept()
	testenv.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func connectedPair(t *testing.T) (client *net.TCPConn, server net.Conn) {
	t.Helper()
	server = accept(t, func(port int) {
		conn, err := network.Dial(t.Context(), network.Address("127.0.0.1", port))
		testenv.Must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		client = conn.(*net.TCPConn)
	})
	return client, server
}

func TestTheOwnerOfASocketIsFound(t *testing.T) {
	_, plain := connectedPair(t)
	finished, halfClosed := connectedPair(t)
	testenv.Must(t, finished.CloseWrite())
	servers := map[string]net.Conn{"a plain client": plain, "one that has sent all": halfClosed}
	if socket, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM, 0); err == nil {
		defer syscall.Close(socket)
		servers["an IPv6 socket with an IPv4 address"] = accept(t, func(port int) {
			testenv.Must(t, syscall.Connect(socket, &syscall.SockaddrInet6{Port: port, Addr: [16]byte(net.IPv4(127, 0, 0, 1))}))
		})
	}
	for name, server := range servers {
		if uid, err := peerUID(server); uid != os.Geteuid() || err != nil {
			t.Errorf("%s is %d, %v", name, uid, err)
		}
		testenv.Must(t, PlainCaller(server, nil).Check(Admins, "a change"))
	}
}

func TestACallerThatHasHungUpIsNotTakenForRoot(t *testing.T) {
	for _, linger := range []int{-1, 0} { // an orderly close, and a reset
		client, server := connectedPair(t)
		testenv.Must(t, client.SetLinger(linger))
		testenv.Must(t, client.Close())
		caller := PlainCaller(server, nil)
		if err := caller.Check(Admins, "a change"); err == nil || !strings.Contains(err.Error(), config.Insecure.Name) {
			t.Errorf("with a linger of %d, a change gave %v", linger, err)
		}
		testenv.Must(t, caller.Check(Readers, "a question"))
		testenv.Must(t, PlainCaller(server, config.Config{config.Insecure.Name: true}).Check(Admins, "a change"))
	}
}

func TestOnlyAMemberOfTheDaemonsGroupIsAnAdmin(t *testing.T) {
	const root, nobodys = "0", "3999999"
	testenv.Must(t, callerByGroup(root, root).Check(Admins, "a change"))
	for fix, caller := range map[string]Caller{
		"usermod -aG 3999999 root": callerByGroup(root, nobodys),
		"usermod -aG root 3999999": callerByGroup(nobodys, root),
	} {
		if err := caller.Check(Admins, "a change"); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("got %v; want a refusal with %q", err, fix)
		}
	}
}
