//go:build linux

package access

import (
	"errors"
	"net"
	"net/netip"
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
		if found, err := scanForSocket(endsOf(server)); found != (socket{uid: os.Geteuid(), hasInode: true}) || err != nil {
			t.Errorf("the tables have %s as %+v, %v", name, found, err)
		}
	}
}

func endsOf(server net.Conn) (theirs, ours netip.AddrPort) {
	return server.RemoteAddr().(*net.TCPAddr).AddrPort(), server.LocalAddr().(*net.TCPAddr).AddrPort()
}

func TestTheKernelIsAskedForOneSocketAndNeverGivesAListener(t *testing.T) {
	if _, err := askKernel(diagRequest{}); errors.Is(err, syscall.EPROTONOSUPPORT) {
		t.Skip("this kernel has no sock_diag")
	}
	client, server := connectedPair(t)
	want := socket{uid: os.Geteuid(), hasInode: true}
	if want.uid == 0 { // so that a field which is always zero cannot pass
		want.uid = 4321
		raw, err := client.SyscallConn()
		testenv.Must(t, err)
		testenv.Must(t, raw.Control(func(fd uintptr) { testenv.Must(t, syscall.Fchown(int(fd), want.uid, -1)) }))
	}
	theirs, ours := endsOf(server)
	if found, err := lookUpSocket(theirs, ours); found != want || err != nil {
		t.Errorf("the client is %+v, %v; want %+v", found, err, want)
	}

	listener, err := network.Listen(t.Context(), nil, 0)
	testenv.Must(t, err)
	defer listener.Close()
	if found, err := lookUpSocket(listener.Addr().(*net.TCPAddr).AddrPort(), ours); err == nil {
		t.Errorf("a listener was taken for a caller: %+v", found)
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
