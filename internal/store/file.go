package store

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store/table"
)

// A file is one in the local folder that the worker uses. It is a [table.Source].
type file struct {
	worker *Worker
	name   string
	serial int64 // zero if it is from an earlier run
	handle atomic.Pointer[os.File]
	// discarded keeps a reader that is behind from opening the file again, which would hold its space after the sweep.
	discarded atomic.Bool

	// These are guarded by Worker.mu.
	size   int64
	kept   *manifest.File // nil until it has been copied
	named  bool           // by some checkpoint, after which only the sweep may delete it
	pieces int
	used   int64 // the pieces' bytes that count

	repairOnce sync.Once
	repairErr  error
}

func (f *file) path() string { return filepath.Join(f.worker.setup.Files.Dir(), f.name) }

// addPiece notes that a stack uses one of f's tables. The caller holds the lock.
func (f *file) addPiece(t manifest.Table) *piece {
	f.pieces++
	f.used += t.Bytes
	return &piece{Table: t, file: f, reader: table.NewReader(f, t.Offset, t.Size, f.worker.cache)}
}

// dropPieces notes that no stack uses these any more, and returns the files that are left with none. The caller holds the lock.
func (w *Worker) dropPieces(pieces []*piece) (unused []*file) {
	for _, p := range pieces {
		p.reader.Release()
		p.file.pieces--
		p.file.used -= p.Bytes
		if p.file.pieces == 0 {
			unused = append(unused, p.file)
		}
	}
	return unused
}

// discard forgets files that hold no piece, and deletes those that no checkpoint has named.
func (w *Worker) discard(files []*file) {
	for _, f := range files {
		w.mu.Lock()
		delete(w.files, f.name)
		named := f.named
		w.mu.Unlock()
		f.discarded.Store(true)
		w.handles.close(f)
		if !named {
			_ = os.Remove(f.path()) // if this fails, the sweep gets it
		}
	}
}

func (f *file) ReadAt(data []byte, offset int64) (int, error) {
	for {
		handle, err := f.worker.handles.open(f)
		if err != nil {
			return 0, err
		}
		n, err := handle.ReadAt(data, offset)
		if !errors.Is(err, os.ErrClosed) { // else it was closed meanwhile, to make room for another
			return n, err
		}
	}
}

// Try fetches the file again if attempt fails, but only once in a run.
func (f *file) Try(attempt func() error) error {
	err := attempt()
	if err == nil {
		return nil
	}
	f.repairOnce.Do(func() { f.repairErr = f.repair() })
	if f.repairErr != nil {
		return fmt.Errorf("reading the state's file %s: %w, and it cannot be fetched again: %w", f.path(), err, f.repairErr)
	}
	if err := attempt(); err != nil {
		return fmt.Errorf("reading the state's file %s, which has been fetched again: %w", f.path(), err)
	}
	return nil
}

func (f *file) repair() error {
	w := f.worker
	w.mu.Lock()
	kept, pieces := f.kept, f.pieces
	w.mu.Unlock()
	switch {
	case w.ctx.Err() != nil:
		return errClosed
	case pieces == 0:
		return errors.New("it has been merged into another")
	case kept == nil:
		return errors.New("it has no copy yet")
	}
	end := w.setup.Stalled(slices.Collect(maps.Keys(w.tasks))...) // any of them may need the file
	defer end()
	defer w.handles.close(f) // which is still that of the damaged file
	return w.setup.Files.Refetch(w.ctx, *kept)
}

// handles bounds how many files are open for reading, by closing the one that was opened first.
type handles struct {
	limit int

	mu     sync.Mutex
	opened []*file
	closed bool
}

func (h *handles) open(f *file) (*os.File, error) {
	if handle := f.handle.Load(); handle != nil {
		return handle, nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed || f.discarded.Load() {
		return nil, errClosed
	}
	if handle := f.handle.Load(); handle != nil {
		return handle, nil
	}
	if len(h.opened) == h.limit {
		h.closeAt(0)
	}
	handle, err := os.Open(f.path())
	if err != nil {
		return nil, err
	}
	f.handle.Store(handle)
	h.opened = append(h.opened, f)
	return handle, nil
}

func (h *handles) close(f *file) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if place := slices.Index(h.opened, f); place >= 0 {
		h.closeAt(place)
	}
}

func (h *handles) closeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for len(h.opened) > 0 {
		h.closeAt(0)
	}
}

func (h *handles) closeAt(place int) {
	handle := h.opened[place].handle.Swap(nil)
	_ = handle.Close() // it was only read
	h.opened = slices.Delete(h.opened, place, place+1)
}
