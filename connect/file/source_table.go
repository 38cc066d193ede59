package file

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

// A table's entries in storedNumbers: which files its positions are for, how many sets of files it has read, and which
// of those readings it has finished.
const (
	tableFilesKey    = "files"
	tableReadingKey  = "reading"
	tableFinishedKey = "finished"
)

// Table returns the source of a look-up table whose rows are the records in some files: see [Read]. Of two rows with the
// same key, the later counts.
//
// The files are read before the first look-up. If they have changed when the topology next starts, they are read again,
// and rows that they no longer have are deleted.
func Table[K comparable, V any](pattern string, format Format[V], key func(V) K, options ...Option) func() stream.TableSource[K, V] {
	return func() stream.TableSource[K, V] {
		files := newFileSource(pattern, format, options)
		files.hasOneReader = true
		return &tableSource[K, V]{files: files, key: key}
	}
}

type tableSource[K comparable, V any] struct {
	topology.BaseSpout
	files *fileSource[V]
	key   func(V) K

	out stream.Output[stream.Change[K, V]]
	// reading is the version of the rows.
	reading  int64
	isLoaded bool
}

func (s *tableSource[K, V]) Keeps() []topology.State { return s.files.Keeps() }

func (s *tableSource[K, V]) Check(self topology.Node, graph map[string]topology.Node) []string {
	problems := s.files.Check(self, graph)
	if s.key == nil {
		problems = append(problems, "needs a function that gives a row's key")
	}
	return problems
}

func (s *tableSource[K, V]) Open(ctx context.Context, task *topology.Task, out stream.Output[stream.Change[K, V]]) error {
	s.out = out
	s.isLoaded = task.Index() > 0
	if !s.isLoaded {
		err := s.chooseReading(ctx)
		if err != nil {
			return err
		}
	}
	return s.files.Open(ctx, task, tableRows[K, V]{s})
}

// chooseReading goes on with the stored reading, or starts another if the files are not the same.
func (s *tableSource[K, V]) chooseReading(ctx context.Context) error {
	files, err := listFiles(s.files.pattern, false, nil)
	if err != nil {
		return topology.Permanent(err)
	}
	var sum int64
	for _, f := range files {
		sum += int64(xxh3.Hash(binary.BigEndian.AppendUint64([]byte(f.path), f.version)))
	}
	s.reading = storedNumbers.Get(ctx, tableReadingKey)
	if s.reading > 0 && sum == storedNumbers.Get(ctx, tableFilesKey) {
		s.isLoaded = s.reading == storedNumbers.Get(ctx, tableFinishedKey)
		return nil
	}
	for key := range storedPositions.All(ctx) {
		storedPositions.Delete(ctx, key)
	}
	s.reading++
	storedNumbers.Set(ctx, tableReadingKey, s.reading)
	storedNumbers.Set(ctx, tableFilesKey, sum)
	return nil
}

func (s *tableSource[K, V]) Next(ctx context.Context) error {
	if s.isLoaded {
		return topology.ErrEnd
	}
	err := s.files.Next(ctx)
	if !errors.Is(err, topology.ErrEnd) {
		return err
	}
	if s.reading > 1 {
		s.out.Emit(stream.Change[K, V]{Version: s.reading, Sweep: true})
	}
	storedNumbers.Set(ctx, tableFinishedKey, s.reading)
	s.isLoaded = true
	return topology.ErrEnd
}

func (s *tableSource[K, V]) IsLoading() bool { return !s.isLoaded }

func (s *tableSource[K, V]) Close(ctx context.Context) error { return s.files.Close(ctx) }

// tableRows is the output that turns records into a table's changes.
type tableRows[K comparable, V any] struct{ table *tableSource[K, V] }

func (r tableRows[K, V]) change(row V) stream.Change[K, V] {
	return stream.Change[K, V]{Key: r.table.key(row), Value: row, Version: r.table.reading}
}

func (r tableRows[K, V]) Emit(row V) time.Time { return r.table.out.Emit(r.change(row)) }

func (r tableRows[K, V]) EmitAll(rows []V) {
	for _, row := range rows {
		r.Emit(row)
	}
}

func (r tableRows[K, V]) EmitTracked(id any, row V) time.Time {
	return r.table.out.EmitTracked(id, r.change(row))
}

func (r tableRows[K, V]) Reject(bad stream.BadRecord) error { return r.table.out.Reject(bad) }

func (r tableRows[K, V]) RejectTracked(id any, bad stream.BadRecord) error {
	return r.table.out.RejectTracked(id, bad)
}
