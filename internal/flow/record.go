package flow

import (
	"encoding/binary"

	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/value"
)

// The limits of one tuple: its encoded values, and the trees that it is in.
const (
	maxValueBytes = 64 << 20
	maxTrees      = 1 << 22
)

// A batch is full at either of these, or sooner if its credit is small.
const (
	batchTuples = 512
	batchBytes  = 31 << 10 // so that most stay within the allocator's largest size class
)

// MaxBatchBytes is the most data that one batch can hold.
const MaxBatchBytes = batchBytes + recordHeaderSize + maxTrees*membershipSize + maxValueBytes

// A record is one encoded tuple, followed by any later ones of its batch. In little-endian:
//
//	uint32  the record's size
//	uint32  the number of trees that it is in
//	uint16  its stream's place in Component.Streams
//	        for each tree: uint64 root, uint64 edge
//	        the values
type record []byte

const (
	recordHeaderSize = 10
	membershipSize   = 16
)

// headSize is the size, without its values, of a record that is in that many trees.
func headSize(trees int) int { return recordHeaderSize + trees*membershipSize }

// putHeader fills in the header of r, which must end where its values do.
func (r record) putHeader(trees int, stream uint16) {
	header := (*[recordHeaderSize]byte)(r)
	binary.LittleEndian.PutUint64(header[:8], uint64(len(r))|uint64(trees)<<32)
	binary.LittleEndian.PutUint16(header[8:], stream)
}

func (r record) putMembership(i int, m track.Ack) {
	field := (*[membershipSize]byte)(r[headSize(i):])
	binary.LittleEndian.PutUint64(field[:8], uint64(m.Root))
	binary.LittleEndian.PutUint64(field[8:], m.Edges)
}

// putOnlyMembership is [record.putMembership] for a record that is in one tree, with fewer bounds to check.
func (r record) putOnlyMembership(m track.Ack) {
	head := (*[recordHeaderSize + membershipSize]byte)(r)
	binary.LittleEndian.PutUint64(head[recordHeaderSize:], uint64(m.Root))
	binary.LittleEndian.PutUint64(head[recordHeaderSize+8:], m.Edges)
}

func (r record) size() int      { return int(binary.LittleEndian.Uint32(r)) }
func (r record) trees() int     { return int(binary.LittleEndian.Uint32(r[4:8])) }
func (r record) stream() uint16 { return binary.LittleEndian.Uint16(r[8:10]) }

// membership returns the record's root and edge in its ith tree.
func (r record) membership(i int) track.Ack {
	start := headSize(i)
	field := (*[membershipSize]byte)(r[start : start+membershipSize])
	return track.Ack{Root: track.Root(binary.LittleEndian.Uint64(field[:8])), Edges: binary.LittleEndian.Uint64(field[8:])}
}

func (r record) values() value.Value { return value.Value(r[headSize(r.trees()):r.size()]) }

// untrackedRecord makes a record that is in no tree.
func untrackedRecord(stream uint16, values []byte) record {
	r := append(make(record, recordHeaderSize, recordHeaderSize+len(values)), values...)
	r.putHeader(0, stream)
	return r
}
