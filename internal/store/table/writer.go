package table

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

const (
	version = 1
	magic   = "GTB"
	// The footer is the size of the list of sections, the version and the magic.
	footerSize       = 4 + 1 + len(magic)
	checksumSize     = 4
	blockSize        = 4 << 10
	blocksPerSection = 32
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Writer writes one table. It holds only one section's index and fingerprints, and the list of sections.
type Writer struct {
	out     io.Writer
	written int64
	err     error

	last         Entry // aliases block, which keeps its bytes until the next entry is added
	block        []byte
	index        []byte
	blocks       int // in index
	fingerprints []uint64
	sections     []byte
	checksum     [checksumSize]byte
}

// NewWriter begins a table at out's present position. Out should be buffered.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out} }

// Add appends an entry, whose key must be after all earlier ones. It keeps none of e's bytes.
func (w *Writer) Add(e *Entry) error {
	isFirst := w.written == 0 && len(w.block) == 0
	if !isFirst && Compare(&w.last.Key, &e.Key) >= 0 {
		return errors.New("a table's keys are out of order")
	}
	if len(w.block) > 0 && len(w.block)+MaxSize(e) > blockSize {
		w.endBlock()
		if w.blocks == blocksPerSection {
			w.endSection()
		}
	}
	if len(w.fingerprints) == 0 || !SameKey(&w.last.Key, &e.Key) {
		w.fingerprints = append(w.fingerprints, KeyFingerprint(&e.Key))
	}
	if len(e.Subkey) > 0 {
		w.fingerprints = append(w.fingerprints, Fingerprint(&e.Key))
	}
	start := len(w.block)
	w.block = Append(w.block, e)
	Decode(w.block[start:], &w.last)
	return w.err
}

// SizeWith returns a bound on the size of the table, were e added and the table then finished.
func (w *Writer) SizeWith(e *Entry) int64 {
	// Both e's key and the one before it may end a block and a section, which repeats each twice.
	keys := len(e.Key.Key) + len(e.Subkey) + len(w.last.Key.Key) + len(w.last.Subkey)
	pending := len(w.block) + len(w.index) + len(w.sections) + filterSize(len(w.fingerprints))
	return w.written + int64(pending+MaxSize(e)+2*keys+8*maxOverhead)
}

// Finish ends the table, which must have an entry, and returns its size.
func (w *Writer) Finish() (int64, error) {
	w.endBlock()
	w.endSection()
	sections := w.writeBlock(w.sections)
	footer := binary.LittleEndian.AppendUint32(nil, uint32(sections.size))
	w.write(append(append(footer, version), magic...))
	return w.written, w.err
}

func (w *Writer) endBlock() {
	w.index = w.appendPointer(w.index, w.writeBlock(w.block))
	w.blocks++
	w.block = w.block[:0]
}

func (w *Writer) endSection() {
	summary := append(appendBytes(nil, newFilter(w.fingerprints)), w.index...)
	w.sections = w.appendPointer(w.sections, w.writeBlock(summary))
	w.index, w.blocks, w.fingerprints = w.index[:0], 0, w.fingerprints[:0]
}

// A span is where a block is in its table, with its checksum.
type span struct{ offset, size int64 }

// appendPointer adds to an index an entry that leads from the last key to the block at s.
func (w *Writer) appendPointer(index []byte, s span) []byte {
	var room [2 * binary.MaxVarintLen64]byte
	value := binary.AppendUvarint(binary.AppendUvarint(room[:0], uint64(s.offset)), uint64(s.size))
	return Append(index, &Entry{Key: w.last.Key, Value: value})
}

// spanOf reads what appendPointer wrote. If that is malformed, the span is one that no block has.
func spanOf(pointer *Entry) span {
	d := decoder{data: pointer.Value}
	offset := d.number()
	size := d.number()
	return span{int64(offset), int64(size)}
}

func (w *Writer) writeBlock(payload []byte) span {
	s := span{w.written, int64(len(payload) + checksumSize)}
	binary.LittleEndian.PutUint32(w.checksum[:], crc32.Checksum(payload, castagnoli))
	w.write(payload)
	w.write(w.checksum[:])
	return s
}

func (w *Writer) write(data []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(data)
	}
	w.written += int64(len(data))
}
