// Package ledger is the file in which the fault suite's topology writes down what befalls each message, and the
// checker that reads it. All processes append to one file, so a cause always comes before its effect.
package ledger

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"time"
)

// Parts is the number of tuples into which each message is split on its way to the sink.
const Parts = 2

// An Event is what a [Record] reports.
type Event uint8

// The spout reports all but Arrived.
const (
	// Opened gives, as its number, the edition of the topology whose spout has opened.
	Opened Event = iota + 1
	// Emitted precedes an emit.
	Emitted
	// Arrived precedes the sink's ack of one part.
	Arrived
	Acked
	Failed
	TimedOut
	// Stored precedes a change of the durable position: no message below its number need be emitted again.
	Stored
	// Committed gives the position in a checkpoint that has been committed. It stands for the ack of every message below.
	Committed
	// Restored is as Committed, for the checkpoint from which a spout starts.
	Restored
)

// The files beside the ledger through which the suite and the stateful topology's spout speak.
const (
	// BarrierFile has the number of the latest checkpoint that the spout was told is coming.
	BarrierFile = "barrier"
	// CommitFile has that of the latest that it was told is committed.
	CommitFile = "commit"
	// EndFile, once it exists, ends the source.
	EndFile = "end"
)

// A Record is one entry. Its size divides a page's, so that not even SIGKILL can leave half of one.
type Record struct {
	UnixNano int64
	Number   int64
	// Attempt tells apart the emits of one message.
	Attempt int64
	PID     int32
	Event   Event
	Part    uint8
	_       [2]byte
}

const recordBytes = 32

// A File is an open ledger. Any number of goroutines may append to it.
type File struct {
	file *os.File
	pid  int32
	read int64
}

// Open opens a ledger, making it if need be.
func Open(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	return &File{file: file, pid: int32(os.Getpid())}, err
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

// Append adds r, with the time and this process's id.
func (f *File) Append(r Record) error {
	r.UnixNano, r.PID = time.Now().UnixNano(), f.pid
	return binary.Write(f.file, binary.LittleEndian, r)
}

// News returns the records that have been appended, by any process, since the last call.
func (f *File) News() ([]Record, error) {
	data, err := io.ReadAll(io.NewSectionReader(f.file, f.read, 1<<40))
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(data)/recordBytes)
	f.read += int64(len(records) * recordBytes)
	return records, binary.Read(bytes.NewReader(data), binary.LittleEndian, records)
}
