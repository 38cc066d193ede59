package flow

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/galestream/gale/internal/value"
)

// The limits of one tuple: its encoded values, and the trees that it is in.
const (
	maxValueBytes = 64 << 20
	maxAnchors    = 1 << 22
)

// A batch is full at either of these, or sooner if its credit is small.
const (
	batchTuples = 512
	batchBytes  = 31 << 10 // so that most stay within the allocator's largest size class
)

// MaxBatchBytes is the most data that one batch can hold.
const MaxBatchBytes = batchBytes + recordHeaderSize + maxAnchors*anchorSize + maxValueBytes

// A Batch is a run of tuples from one task to another.
type Batch struct {
	From, To int
	Tuples   int
	// Data is the tuples' records, end to end.
	Data []byte
	// Mark is that of a batch without tuples.
	Mark Mark
	// Origin takes the batch's credit back.
	Origin Creditor
	// arrived is when it joined its inbox.
	arrived time.Duration
}

// A Sink carries batches to their task, in order. Send never blocks, and does not keep the batch's Data.
type Sink interface{ Send(Batch) }

// A Creditor carries credit back to a batch's sender. Grant never blocks.
type Creditor interface{ Grant(Credit) }

// A record is one tuple, followed by any later ones. In little-endian:
//
//	uint32  the record's size
//	uint32  the number of trees that it is in
//	uint16  its stream's place in Component.Streams
//	        for each tree: uint64 root, uint64 edge
//	        the values
type record []byte

const (
	recordHeaderSize = 10
	anchorSize       = 16
)

func appendRecord(dst []byte, stream uint16, anchors []Ack, values []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(recordHeaderSize+anchorSize*len(anchors)+len(values)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(anchors)))
	dst = binary.LittleEndian.AppendUint16(dst, stream)
	for _, anchor := range anchors {
		dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, uint64(anchor.Root)), anchor.Edges)
	}
	return append(dst, values...)
}

// oneTreeSize is the size, without its values, of a record that is in one tree.
const oneTreeSize = recordHeaderSize + anchorSize

// putHeader starts a record of just the right size.
func (r record) putHeader(trees uint64, stream uint16) {
	head := (*[recordHeaderSize]byte)(r)
	binary.LittleEndian.PutUint64(head[:8], uint64(len(r))|trees<<32)
	binary.LittleEndian.PutUint16(head[8:], stream)
}

func (r record) putAnchor(anchor Ack) {
	head := (*[oneTreeSize]byte)(r)
	binary.LittleEndian.PutUint64(head[10:18], uint64(anchor.Root))
	binary.LittleEndian.PutUint64(head[18:], anchor.Edges)
}

func (r record) size() int      { return int(binary.LittleEndian.Uint32(r)) }
func (r record) trees() int     { return int(binary.LittleEndian.Uint32(r[4:8])) }
func (r record) stream() uint16 { return binary.LittleEndian.Uint16(r[8:10]) }

func (r record) anchor(i int) Ack {
	start := recordHeaderSize + i*anchorSize
	a := (*[anchorSize]byte)(r[start : start+anchorSize])
	return Ack{Root(binary.LittleEndian.Uint64(a[:8])), binary.LittleEndian.Uint64(a[8:])}
}

func (r record) values() value.Value {
	return value.Value(r[recordHeaderSize+r.trees()*anchorSize : r.size()])
}

var errMalformedBatch = errors.New("malformed batch")

// Check makes sure that the engine can walk a batch that came from another process.
func (l *Layout) Check(batch Batch) error {
	source, bolt := l.ComponentOf(batch.From), l.ComponentOf(batch.To)
	if source == nil || bolt == nil || bolt.Spout || batch.IsMark() && !source.marks(bolt) {
		return errMalformedBatch
	}
	r := record(batch.Data)
	for range batch.Tuples {
		if len(r) < recordHeaderSize || r.size() > len(r) || r.size() < recordHeaderSize+r.trees()*anchorSize ||
			int(r.stream()) >= len(source.Streams) || value.Count(r.values()) != len(source.Streams[r.stream()].Fields) {
			return errMalformedBatch
		}
		r = r[r.size():]
	}
	if len(r) > 0 {
		return errMalformedBatch
	}
	return nil
}
