package keyed

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/schema"
)

// A Table is a state of named values, which every task of the component gets whole at a restore.
type Table[T any] struct{ Handle }

// NewTable declares a table.
func NewTable[T any](name string, options ...Option) Table[T] {
	d := declare(name, graph.TableState)
	codec := holding[T](d, options, asItIs)
	d.open = func(t *Task) any {
		rows := &table[T]{Declaration: d, task: t, codec: codec, rows: map[string]*row[T]{}}
		if t.isChecked {
			rows.watcher = newWatcher(t, d.Name(), codec)
		}
		t.tables = append(t.tables, rows)
		return rows
	}
	return Table[T]{Handle{d}}
}

// A tableState is a task's copy of one table, whatever its type.
type tableState interface {
	Name() string
	restore(stored map[string][]byte, convert converter) error
	// takeChanges returns the writes since it was last called.
	takeChanges() map[string][]byte
	size() int
	verify()
}

// A table is guarded by its task's mu. Its values are encoded as they are set, since they are few and small.
type table[T any] struct {
	*Declaration
	task    *Task
	codec   *schema.Codec[T]
	watcher *watcher[T]

	rows    map[string]*row[T]
	changes map[string][]byte
	bytes   int
}

type row[T any] struct {
	encoded []byte
	// value is nil until it is first read.
	value *T
}

func (tb Table[T]) use(t *Task, call func(*table[T])) {
	rows := t.partOf(tb.hidden).(*table[T])
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.problem(); err != nil {
		panic(err)
	}
	call(rows)
}

// Get returns the value called name.
func (tb Table[T]) Get(t *Task, name string) (value T, ok bool) {
	tb.use(t, func(s *table[T]) {
		r := s.rows[name]
		if r == nil {
			return
		}
		mustCopy := !s.codec.IsFlat() && t.noteSharedRead()
		if r.value == nil || mustCopy {
			r.value = new(T)
			t.must(s.Name(), s.codec.Decode(r.encoded, r.value))
		}
		if s.watcher != nil {
			s.watcher.reading(name, r.value)
		}
		value, ok = *r.value, true
		if mustCopy {
			r.value = nil // the user's alone
		}
	})
	return value, ok
}

// Set replaces the value called name.
func (tb Table[T]) Set(t *Task, name string, value T) {
	tb.use(t, func(s *table[T]) {
		if !utf8.ValidString(name) {
			panic(fmt.Sprintf("table %q cannot have the name %.100q, which is not UTF-8", s.Name(), name))
		}
		encoded, err := s.codec.Append(nil, &value)
		if err != nil {
			panic(fmt.Errorf("table %q: %w", s.Name(), err))
		}
		total := len(name) + len(encoded) - s.sizeOf(name)
		for _, other := range t.tables {
			total += other.size()
		}
		if total > manifest.MaxValueBytes {
			panic(fmt.Sprintf("setting %.100q in table %q would make the tables hold %d bytes, and the limit is %d: use keyed state",
				name, s.Name(), total, manifest.MaxValueBytes))
		}
		s.change(name, encoded)
	})
}

// Delete deletes the value called name, also one that this task has not seen.
func (tb Table[T]) Delete(t *Task, name string) {
	tb.use(t, func(s *table[T]) {
		if utf8.ValidString(name) {
			s.change(name, nil)
		}
	})
}

// All yields the values in order of name.
func (tb Table[T]) All(t *Task) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		var names []string
		tb.use(t, func(s *table[T]) { names = slices.Sorted(maps.Keys(s.rows)) })
		for _, name := range names {
			if value, ok := tb.Get(t, name); ok && !yield(name, value) {
				return
			}
		}
	}
}

func (s *table[T]) size() int { return s.bytes }

func (s *table[T]) sizeOf(name string) int {
	if r := s.rows[name]; r != nil {
		return len(name) + len(r.encoded)
	}
	return 0
}

// put deletes the row if encoded is nil.
func (s *table[T]) put(name string, encoded []byte) {
	s.bytes -= s.sizeOf(name)
	if encoded == nil {
		delete(s.rows, name)
	} else {
		s.rows[name] = &row[T]{encoded: encoded}
	}
	s.bytes += s.sizeOf(name)
}

func (s *table[T]) change(name string, encoded []byte) {
	if s.watcher != nil {
		s.watcher.editing(name)
	}
	s.task.edited()
	s.put(name, encoded)
	if s.changes == nil {
		s.changes = map[string][]byte{}
	}
	s.changes[name] = encoded
}

func (s *table[T]) restore(stored map[string][]byte, convert converter) error {
	for name, encoded := range stored {
		if convert == nil {
			s.put(name, encoded)
			continue
		}
		converted, err := convert(encoded)
		if err != nil {
			return fmt.Errorf("its entry %q: %w", name, err)
		}
		// Only the last task stores the upgraded values. Its writes lose to all others, so they undo no task's newer one.
		if s.task.setup.Range.Last == math.MaxUint64 {
			s.change(name, converted)
		} else {
			s.put(name, converted)
		}
	}
	return nil
}

func (s *table[T]) takeChanges() map[string][]byte {
	changes := s.changes
	s.changes = nil
	return changes
}

func (s *table[T]) verify() { s.watcher.endTurn() }

func (t *Task) takeTableChanges() (all manifest.ValueChanges) {
	for _, table := range t.tables {
		if changes := table.takeChanges(); changes != nil {
			if all == nil {
				all = manifest.ValueChanges{}
			}
			all[table.Name()] = changes
		}
	}
	return all
}
