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
)

// The columns of Linux's tables of TCP sockets, as proc(5) gives them.
const (
	uidColumn   = 7
	inodeColumn = 9
)

// tableReadings allows for the kernel passing over a row when sockets come and go while a table is read.
const tableReadings = 3

// scanForSocket finds a socket in the tables under /proc. Its cost grows with the number of the machine's sockets.
func scanForSocket(local, remote netip.AddrPort) (socket, error) {
	for range tableReadings {
		row, err := findInTables(local, remote)
		if err != nil {
			return socket{}, fmt.Errorf("cannot tell who is calling: %w", err)
		}
		if len(row) > inodeColumn {
			uid, err := strconv.Atoi(row[uidColumn])
			return socket{uid: uid, hasInode: row[inodeColumn] != "0"}, err
		}
	}
	return socket{}, errElsewhere
}

// findInTables returns a socket's row, or nil. An IPv6 socket can have IPv4 addresses, as Java's do.
func findInTables(local, remote netip.AddrPort) ([]string, error) {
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
