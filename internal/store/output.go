package store

import (
	"bufio"
	"io"
	"os"
	"slices"
	"time"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store/table"
)

type writable = io.WriteCloser

// createFile never overwrites, since a name is used once.
func createFile(path string) (writable, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// expirySample is one in how many expiries a table's Stale is estimated from.
const expirySample = 16

// sharedFilePart is the part of a full file, as a divisor, from which on it takes no further layer. Layers that share a file
// end at different times, and the one that is left must be written again to free the file.
const sharedFilePart = 16

// An output writes layers one after another into few files. Only a single entry that is larger than the limit on their size
// makes a larger file.
type output struct {
	worker *Worker
	files  []*file
	layers [][]manifest.Table // the last is being written

	out      writable // the last file, or nil
	buffered *bufio.Writer
	size     int64 // of its finished tables

	writer   *table.Writer // of the open table, or nil
	table    manifest.Table
	expiries []int64
	expiring int
}

// writeLayers writes a layer for each walk. Before an entry is written, keep may change it or leave it out. After an error,
// nothing is left of the files.
func (w *Worker) writeLayers(walks []walk, keep func(layer int, e *Entry) bool) (*output, error) {
	o := &output{worker: w}
	err := o.writeAll(walks, keep)
	if err == nil {
		return o, nil
	}
	if o.out != nil {
		_ = o.out.Close() // the file is discarded
	}
	w.discard(o.files)
	return nil, err
}

// A readError is a failure of the input, which trying again would not mend.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

func (o *output) writeAll(walks []walk, keep func(layer int, e *Entry) bool) error {
	turn := courtesy{worker: o.worker, began: time.Now()}
	for i, entries := range walks {
		if o.size >= o.worker.limits.fileBytes/sharedFilePart {
			if err := o.endFile(); err != nil {
				return err
			}
		}
		o.layers = append(o.layers, nil)
		var writeErr error
		readErr := entries.each(func(e *Entry) bool {
			writeErr = turn.wrote(table.LeastSize(e))
			if writeErr == nil && keep(i, e) {
				writeErr = o.add(e)
			}
			return writeErr == nil
		})
		if readErr != nil {
			return readError{readErr}
		}
		if writeErr != nil {
			return writeErr
		}
		if err := o.endTable(); err != nil {
			return err
		}
	}
	return o.endFile()
}

func (o *output) add(e *Entry) error {
	if err := o.makeRoom(e); err != nil {
		return err
	}
	t := &o.table
	t.To = positionOf(&e.Key)
	t.FirstHash, t.LastHash = min(t.FirstHash, e.Hash), max(t.LastHash, e.Hash)
	t.Entries++
	if e.Expires != 0 && !e.Deleted {
		if o.expiring%expirySample == 0 {
			o.expiries = append(o.expiries, e.Expires)
		}
		o.expiring++
		t.Expiring += int64(table.LeastSize(e))
	}
	return o.writer.Add(e)
}

// makeRoom sees to it that a table is open in a file that has room for e.
func (o *output) makeRoom(e *Entry) error {
	writer := o.writer
	if writer == nil {
		writer = table.NewWriter(nil) // only to be asked for the size
	}
	if o.out == nil || o.size+writer.SizeWith(e) > o.worker.limits.fileBytes {
		if err := o.nextFile(); err != nil {
			return err
		}
	}
	if o.writer == nil {
		o.writer = table.NewWriter(o.buffered)
		o.table = manifest.Table{File: o.lastFile().name, Offset: o.size, From: positionOf(&e.Key), FirstHash: e.Hash, LastHash: e.Hash}
		o.expiries, o.expiring = o.expiries[:0], 0
	}
	return nil
}

func (o *output) lastFile() *file { return o.files[len(o.files)-1] }

func (o *output) endTable() error {
	if o.writer == nil {
		return nil
	}
	size, err := o.writer.Finish()
	t := o.table
	t.Size, t.Bytes = size, size
	if len(o.expiries) > 0 {
		slices.Sort(o.expiries)
		t.Stale = o.expiries[len(o.expiries)/3]
	}
	last := len(o.layers) - 1
	o.layers[last] = append(o.layers[last], t)
	o.writer, o.size = nil, o.size+size
	return err
}

func (o *output) nextFile() error {
	if err := o.endFile(); err != nil {
		return err
	}
	w := o.worker
	w.mu.Lock()
	f := &file{worker: w, name: manifest.FileName(w.setup.Run, w.setup.Writer, w.serial), serial: w.serial}
	w.files[f.name] = f
	w.serial++
	w.mu.Unlock()

	out, err := w.limits.create(f.path())
	if err != nil {
		w.mu.Lock()
		delete(w.files, f.name)
		w.mu.Unlock()
		return err
	}
	o.files = append(o.files, f)
	if o.buffered == nil {
		o.buffered = bufio.NewWriterSize(out, int(min(w.limits.fileBytes, 256<<10)))
	}
	o.buffered.Reset(out)
	o.out, o.size = out, 0
	return nil
}

func (o *output) endFile() error {
	if o.out == nil {
		return nil
	}
	err := o.endTable()
	if err == nil {
		err = o.buffered.Flush()
	}
	closeErr := o.out.Close()
	o.out = nil
	o.worker.mu.Lock()
	o.lastFile().size = o.size
	o.worker.mu.Unlock()
	if err != nil {
		return err
	}
	return closeErr
}

// pieces returns one of the layers that o has written, for a stack. The caller holds the lock.
func (o *output) pieces(layer int) (pieces []*piece) {
	for _, t := range o.layers[layer] {
		pieces = append(pieces, o.worker.files[t.File].addPiece(t))
	}
	return pieces
}
