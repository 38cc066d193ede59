package devserver

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// maxRequestBytes is ZooKeeper's default jute.maxbuffer. It limits a whole request, a whole multi included.
const maxRequestBytes = 1<<20 - 1

var errMalformed = errors.New("malformed request")

// readFrame returns the next length-prefixed request.
func readFrame(r io.Reader) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > maxRequestBytes {
		return nil, fmt.Errorf("%w: it claims %d bytes, and the limit is %d", errMalformed, size, maxRequestBytes)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

// A decoder reads ZooKeeper's jute encoding. After its first error it returns zero values.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) take(n int) []byte {
	if d.err != nil || n < 0 || n > len(d.rest) {
		d.err = errMalformed
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) integer(size int) (n uint64) {
	for _, b := range d.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (d *decoder) bool() bool     { return d.integer(1) != 0 }
func (d *decoder) int32() int32   { return int32(d.integer(4)) }
func (d *decoder) int64() int64   { return int64(d.integer(8)) }
func (d *decoder) string() string { return string(d.bytes()) }

// bytes keeps nil apart from empty, as the protocol does. The result shares the frame's memory.
func (d *decoder) bytes() []byte {
	size := d.int32()
	if size == -1 {
		return nil
	}
	return d.take(int(size))
}

// decodeList grows with the items that are really there, never with the claimed count.
func decodeList[T any](d *decoder, item func() T) (list []T) {
	for n := d.int32(); n > 0 && d.err == nil; n-- {
		list = append(list, item())
	}
	return list
}

func (d *decoder) acl() []grant {
	return decodeList(d, func() grant {
		return grant{permissions: permission(d.int32()), identity: identity{scheme: d.string(), id: d.string()}}
	})
}

// A message is jute-encoded bytes. Its methods append, as the built-in does.
type message []byte

func (m message) int32(n int32) message   { return binary.BigEndian.AppendUint32(m, uint32(n)) }
func (m message) int64(n int64) message   { return binary.BigEndian.AppendUint64(m, uint64(n)) }
func (m message) length(n int) message    { return m.int32(int32(n)) }
func (m message) string(s string) message { return append(m.length(len(s)), s...) }

func (m message) bool(b bool) message {
	if b {
		return append(m, 1)
	}
	return append(m, 0)
}

func (m message) bytes(b []byte) message {
	if b == nil {
		return m.int32(-1)
	}
	return append(m.length(len(b)), b...)
}

func (m message) acl(acl []grant) message {
	m = m.length(len(acl))
	for _, g := range acl {
		m = m.int32(int32(g.permissions)).string(g.scheme).string(g.id)
	}
	return m
}

func (m message) stat(n *znode) message {
	return m.int64(n.createdZxid).int64(n.modifiedZxid).int64(n.createdMillis).int64(n.modifiedMillis).
		int32(n.version).int32(n.childVersion).int32(n.aclVersion).
		int64(n.owner).length(len(n.data)).length(len(n.children)).int64(n.childZxid)
}

func (m message) replyHeader(xid int32, zxid int64, result code) message {
	return m.int32(xid).int64(zxid).int32(int32(result))
}

func (m message) multiHeader(op opcode, done bool, result code) message {
	return m.int32(int32(op)).bool(done).int32(int32(result))
}
