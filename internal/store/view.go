package store

import (
	"io"
	"iter"

	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store/table"
)

// A View reads some of a worker's state as it was at one checkpoint, from any goroutine, while the tasks go on. It shares
// the worker's cache and its limit on open files, but none of its layers, which merges replace.
//
// Its files are swept some time after the next commit. Reading may fail from then on, but is never wrong.
type View struct {
	worker  *Worker
	stacks  map[Holding]*stack
	files   map[string]*file
	readers map[tablePlace]*table.Reader
}

// A Holding is one state of one of the worker's tasks.
type Holding struct {
	Task  int
	State string
}

type tablePlace struct {
	file   string
	offset int64
}

// NewView returns a view of the given tables, which is as far as they count for their tasks. It does no I/O.
//
// The view takes over what an earlier one has read of the same tables, and releases the rest of that one. So a commit
// does not make the next read slow. Earlier may be nil.
func (w *Worker) NewView(earlier *View, tables map[Holding][]manifest.Table) *View {
	if earlier == nil {
		earlier = new(View)
	}
	v := &View{worker: w, stacks: map[Holding]*stack{}, files: map[string]*file{}, readers: map[tablePlace]*table.Reader{}}
	open := func(t manifest.Table) *piece { return &piece{Table: t, reader: v.readerOf(t, earlier)} }
	for holding, held := range tables {
		v.stacks[holding] = newStack(holding.State, layersOf(held, v.RangeOf(holding.Task), open))
	}
	for place, reader := range earlier.readers {
		if v.readers[place] == nil {
			reader.Release()
		}
	}
	for name, f := range earlier.files {
		if v.files[name] == nil {
			f.discarded.Store(true)
			w.handles.close(f)
		}
	}
	return v
}

// RangeOf returns the hashes of one of the worker's tasks.
func (v *View) RangeOf(task int) keyspace.Range { return v.worker.tasks[task].setup.Range }

func (v *View) readerOf(t manifest.Table, earlier *View) *table.Reader {
	if v.files[t.File] == nil {
		v.files[t.File] = earlier.files[t.File]
	}
	if v.files[t.File] == nil {
		v.files[t.File] = &file{worker: v.worker, name: t.File}
	}
	place := tablePlace{t.File, t.Offset}
	if v.readers[place] == nil {
		v.readers[place] = earlier.readers[place]
	}
	if v.readers[place] == nil {
		// Repairing a file is left to the tasks, since it makes them wait.
		f := v.files[t.File]
		source := &lentFile{name: f.name, open: func() (io.ReaderAt, error) { return f, nil }}
		v.readers[place] = table.NewReader(source, t.Offset, t.Size, v.worker.cache)
	}
	return v.readers[place]
}

// ScanKey is as [Task.ScanKey], for one of the view's holdings.
func (v *View) ScanKey(task int, from Key) iter.Seq2[Entry, error] {
	return v.stacks[Holding{task, from.State}].scan(from, true, v.worker.now)
}

// First returns the first entry of one of the view's holdings, even if that has been deleted or has expired. So it reads
// one block, however many have.
func (v *View) First(holding Holding) (first Key, found bool, _ error) {
	s := v.stacks[holding]
	w, err := s.walkFrom(s.snapshot(), &Key{Hash: v.RangeOf(holding.Task).First}, false)
	if err != nil {
		return Key{}, false, err
	}
	err = w.each(func(e *Entry) bool {
		first, found = e.Key, true
		return false
	})
	return first, found, err
}
