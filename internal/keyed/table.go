package keyed

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"reflect"
	"slices"
	"unicode/utf8"
	"unsafe"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
)

// A Table is a state of named values, which every task of the component gets whole at a restore.
type Table[T any] struct{ Handle }

// NewTable declares a table.
func NewTable[T any](name string, options ...Option) Table[T] {
	d := declare(name, graph.TableState)
	d.tabling(typeOf[T]{}, d.holding(reflect.TypeFor[T](), options, asItIs))
	return Table[T]{Handle{d}}
}

// tabling makes d a state that is kept in a table.
func (d *Declaration) tabling(values valueType, codec codec) {
	d.open = func(t *Task) any {
		rows := &table{Declaration: d, task: t, values: values, codec: codec, rows: map[string]*row{}}
		if t.isChecked {
			rows.watcher = newWatcher(t, d.Name(), codec)
		}
		t.tables = append(t.tables, rows)
		return rows
	}
}

// A table is guarded by its task's mu. Its values are encoded as they are set, since they are few and small.
type table struct {
	*Declaration
	task    *Task
	values  valueType
	codec   codec
	watcher *watcher

	rows    map[string]*row
	changes map[string][]byte
	bytes   int
}

type row struct {
	encoded []byte
	// value is nil until it is first read.
	value unsafe.Pointer
}

func useTable(h Handle, t *Task, call func(*table)) {
	rows := t.partOf(h.hidden).(*table)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.problem(); err != nil {
		panic(err)
	}
	call(rows)
}

// Get returns the value called name.
func (tb Table[T]) Get(t *Task, name string) (value T, ok bool) {
	if found := readRow(tb.Handle, t, name); found != nil {
		return *(*T)(found), true
	}
	return value, false
}

// Set replaces the value called name.
func (tb Table[T]) Set(t *Task, name string, value T) {
	setRow(tb.Handle, t, name, unsafe.Pointer(&value))
}

// Delete deletes the value called name, also one that this task has not seen.
func (tb Table[T]) Delete(t *Task, name string) { deleteRow(tb.Handle, t, name) }

// All yields the values in order of name.
func (tb Table[T]) All(t *Task) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, name := range rowNames(tb.Handle, t) {
			if value, ok := tb.Get(t, name); ok && !yield(name, value) {
				return
			}
		}
	}
}

// readRow returns the address of a value, which the table never changes, or nil.
func readRow(h Handle, t *Task, name string) (value unsafe.Pointer) {
	useTable(h, t, func(s *table) {
		r := s.rows[name]
		if r == nil {
			return
		}
		mustCopy := !s.codec.IsFlat() && t.noteSharedRead()
		if r.value == nil || mustCopy {
			r.value = s.values.newValue()
			t.must(s.Name(), s.codec.DecodeInto(r.encoded, r.value))
		}
		if s.watcher != nil {
			s.watcher.reading(name, r.value)
		}
		value = r.value
		if mustCopy {
			r.value = nil // the user's alone
		}
	})
	return value
}

func setRow(h Handle, t *Task, name string, value unsafe.Pointer) {
	useTable(h, t, func(s *table) {
		if !utf8.ValidString(name) {
			panic(fmt.Sprintf("table %q cannot have the name %.100q, which is not UTF-8", s.Name(), name))
		}
		encoded, err := s.codec.AppendFrom(nil, value)
		if err != nil {
			panic(fmt.Errorf("table %q: %w", s.Name(), err))
		}
		total := len(name) + len(encoded) - s.sizeOf(name)
		for _, other := range t.tables {
			total += other.bytes
		}
		if total > manifest.MaxValueBytes {
			panic(fmt.Sprintf("setting %.100q in table %q would make the tables hold %d bytes, and the limit is %d: use keyed state",
				name, s.Name(), total, manifest.MaxValueBytes))
		}
		s.change(name, encoded)
	})
}

func deleteRow(h Handle, t *Task, name string) {
	useTable(h, t, func(s *table) {
		if utf8.ValidString(name) {
			s.change(name, nil)
		}
	})
}

func rowNames(h Handle, t *Task) (names []string) {
	useTable(h, t, func(s *table) { names = slices.Sorted(maps.Keys(s.rows)) })
	return names
}

func (s *table) sizeOf(name string) int {
	if r := s.rows[name]; r != nil {
		return len(name) + len(r.encoded)
	}
	return 0
}

// put deletes the row if encoded is nil.
func (s *table) put(name string, encoded []byte) {
	s.bytes -= s.sizeOf(name)
	if encoded == nil {
		delete(s.rows, name)
	} else {
		s.rows[name] = &row{encoded: encoded}
	}
	s.bytes += s.sizeOf(name)
}

func (s *table) change(name string, encoded []byte) {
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

func (s *table) restore(stored map[string][]byte, convert converter) error {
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

// takeChanges returns the writes since it was last called.
func (s *table) takeChanges() map[string][]byte {
	changes := s.changes
	s.changes = nil
	return changes
}

func (s *table) verify() { s.watcher.endTurn() }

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
