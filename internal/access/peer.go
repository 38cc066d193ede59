package access

import (
	"errors"
	"net"
	"syscall"
)

var (
	errElsewhere = errors.New("the other end of the connection is not on this machine")
	errNoOwner   = errors.New("no process holds the other end of the connection")
)

// A socket is what Linux says of one. If it is closed, or not yet accepted, it has no inode and may be listed as root's.
type socket struct {
	uid      int
	hasInode bool
}

// peerUID returns the user who made the socket at the other end of a connection within this machine.
func peerUID(conn net.Conn) (int, error) {
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return 0, errElsewhere
	}
	theirs, ours := tcp.RemoteAddr().(*net.TCPAddr).AddrPort(), tcp.LocalAddr().(*net.TCPAddr).AddrPort()
	found, err := lookUpSocket(theirs, ours)
	if err != nil && isConnected(tcp) { // some kernels, such as gVisor's, have no look-up
		found, err = scanForSocket(theirs, ours)
	}
	// Once our end has been reset, the same addresses may belong to somebody else's connection.
	if !isConnected(tcp) || err == nil && !found.hasInode {
		return 0, errNoOwner
	}
	return found.uid, err
}

func isConnected(conn *net.TCPConn) bool {
	socket, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	var peerErr error
	err = socket.Control(func(fd uintptr) { _, peerErr = syscall.Getpeername(int(fd)) })
	return err == nil && peerErr == nil
}
