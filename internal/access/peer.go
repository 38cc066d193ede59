package access

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// The columns of Linux's tables of TCP sockets, as proc(5) gives them.
const (
	uidColumn   = 7
	inodeColumn = 9
)

// tableReadings allows for the kernel passing over a row when sockets come and go while a table is read.
const tableReadings = 3

var (
	errElsewhere = errors.New("the other end of the connection is not on this machine")
	errNoOwner   = errors.New("no process holds the other end of the connection")
)

// peerUID returns the user who made the socket at the other end of a connection within this machine.
func peerUID(conn net.Conn) (int, error) {
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return 0, errElsewhere
	}
	theirs, ours := tcp.RemoteAddr().(*net.TCPAddr).AddrPort(), tcp.LocalAddr().(*net.TCPAddr).AddrPort()
	for range tableReadings {
		row, err := findSocket(theirs, ours)
		if err != nil {
			return 0, fmt.Errorf("cannot tell who is calling: %w", err)
		}
		if len(row) <= inodeColumn {
			continue
		}
		// A socket that is closed, or not yet accepted, has no inode and may be listed as root's. And once our end has
		// been reset, the same addresses may belong to somebody else's connection.
		if row[inodeColumn] == "0" || !isConnected(tcp) {
			return 0, errNoOwner
		}
		return strconv.Atoi(row[uidColumn])
	}
	return 0, errElsewhere
}

// findSocket returns a socket's row, or nil. An IPv6 socket can have IPv4 addresses, as Java's do.
func findSocket(local, remote netip.AddrPort) ([]string, error) {
	if local.Addr().Unmap().Is4() {
		row, err := findRow("/proc/self/net/tcp", tableAddress(local, net.IPv4len), tableAddress(remote, net.IPv4len))
		if row != nil || err != nil {
			return row, err
		}
	}
	row, err := findRow("/proc/self/net/tcp6", tableAddress(local, net.IPv6len), tableAddress(remote, net.IPv6len))
	if errors.Is(err, fs.ErrNotExist) { // the kernel has no IPv6
		return nil, nil
	}
	return row, err
}

func findRow(table, local, remote string) ([]string, error) {
	file, err := os.Open(table)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// A busy machine has tens of thousands of rows, so only the one that matches is split.
	addresses := []byte(": " + local + " " + remote + " ")
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		if bytes.Contains(lines.Bytes(), addresses) {
			return strings.Fields(lines.Text()), nil
		}
	}
	return nil, lines.Err()
}

// tableAddress spells an address of size bytes as the tables do: as 32-bit words in this machine's byte order.
func tableAddress(address netip.AddrPort, size int) string {
	ip := address.Addr().As16()
	var text []byte
	for word := range slices.Chunk(ip[len(ip)-size:], 4) {
		text = fmt.Appendf(text, "%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", text, address.Port())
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
