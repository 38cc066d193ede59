package store

import (
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store/table"
)

const readerCacheBytes = 4 << 20

// A Reader reads one component's state from a checkpoint, without a worker. It is safe for concurrent use.
type Reader struct{ stacks map[string]*stack }

// NewReader returns a reader of a component, which is empty if m does not have it. Open is called at most once for each file,
// and only when that is needed; what it opens is the caller's to close.
func NewReader(m *manifest.Manifest, component string, open func(manifest.File) (io.ReaderAt, error)) *Reader {
	cache := table.NewCache(readerCacheBytes)
	files := map[string]*lentFile{}
	for _, f := range m.Files {
		files[f.Name] = &lentFile{name: f.Name, open: sync.OnceValues(func() (io.ReaderAt, error) { return open(f) })}
	}
	openPiece := func(t manifest.Table) *piece {
		return &piece{Table: t, reader: table.NewReader(files[t.File], t.Offset, t.Size, cache)}
	}
	r := &Reader{stacks: map[string]*stack{}}
	for state, tables := range m.Components[component].Tables {
		r.stacks[state] = newStack(state, layersOf(tables, keyspace.RangeOf(0, 1), openPiece))
	}
	return r
}

// Get is as [Task.Get].
func (r *Reader) Get(key Key) (Entry, bool, error) { return r.stackOf(key.State).get(&key, wallClock) }

// Scan is as [Task.Scan], over all tasks.
func (r *Reader) Scan(from Key) iter.Seq2[Entry, error] {
	return r.stackOf(from.State).scan(from, false, wallClock)
}

// ScanKey is as [Task.ScanKey].
func (r *Reader) ScanKey(from Key) iter.Seq2[Entry, error] {
	return r.stackOf(from.State).scan(from, true, wallClock)
}

func (r *Reader) stackOf(state string) *stack {
	if s := r.stacks[state]; s != nil {
		return s
	}
	return newStack(state, nil)
}

func wallClock() int64 { return time.Now().UnixMilli() }

// A lentFile is a [table.Source] that the Reader's caller opens, and that is not repaired.
type lentFile struct {
	name string
	open func() (io.ReaderAt, error)
}

func (f *lentFile) ReadAt(data []byte, offset int64) (int, error) {
	opened, err := f.open()
	if err != nil {
		return 0, err
	}
	return opened.ReadAt(data, offset)
}

func (f *lentFile) Try(attempt func() error) error {
	if err := attempt(); err != nil {
		return fmt.Errorf("reading the state's file %s: %w", f.name, err)
	}
	return nil
}
