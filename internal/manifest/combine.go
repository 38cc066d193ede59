package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyspace"
)

// MaxValueBytes limits the names and values of all of a topology's state.Tables together.
const MaxValueBytes = 1 << 20

// A Header is what the coordinator knows of a checkpoint.
type Header struct {
	Run, Number int64
	Time        time.Time
	// States has every component of the graph, by id, with what it declares. See [StatesOf].
	States map[string][]graph.State
}

// StatesOf returns a topology's declarations, for a [Header].
func StatesOf(t *graph.Topology) map[string][]graph.State {
	states := make(map[string][]graph.State, len(t.Components))
	for _, c := range t.Components {
		states[c.ID] = c.States
	}
	return states
}

// A Part is one worker's share of a checkpoint.
type Part struct {
	Run     int64      `json:"run"`
	Number  int64      `json:"number"`
	Writer  int        `json:"writer"`
	Serials Serials    `json:"serials"`
	Tasks   []TaskPart `json:"tasks,omitempty"`
	// Files are all that the tasks' tables are in, old and new.
	Files     []File    `json:"files,omitempty"`
	Standings Standings `json:"standings,omitempty"`
}

// A TaskPart is one task's share of a checkpoint: all of its tables, and its changes to the named values.
type TaskPart struct {
	ID        int                `json:"id"`
	Component string             `json:"component"`
	Range     keyspace.Range     `json:"range"`
	Watermark int64              `json:"watermark,omitempty"`
	Tables    map[string][]Table `json:"tables,omitempty"`
	Values    ValueChanges       `json:"values,omitempty"`
}

// ValueChanges are one task's writes to its state.Tables since the last checkpoint: by the state's name, and then by the
// entry's, which must be UTF-8. A nil value deletes the entry.
type ValueChanges map[string]map[string][]byte

// Combine makes the manifest that follows previous, which may be nil. It changes none of its arguments.
func Combine(previous *Manifest, header Header, parts []Part) (*Manifest, error) {
	if previous == nil {
		previous = &Manifest{}
	}
	m := &Manifest{
		Version: Version, Run: header.Run, Number: header.Number, Time: header.Time.UTC(),
		Components: map[string]Component{}, Writers: map[int]Serials{}, Standings: standingsOf(parts), Copy: previous.Copy,
	}
	tasks := map[string][]TaskPart{}
	for _, part := range parts {
		if part.Run != m.Run || part.Number != m.Number {
			return nil, fmt.Errorf("checkpoint %d of run %d was given a part of checkpoint %d of run %d", m.Number, m.Run, part.Number, part.Run)
		}
		m.Writers[part.Writer] = part.Serials
		for _, task := range part.Tasks {
			if _, known := header.States[task.Component]; !known {
				return nil, fmt.Errorf("task %d is of %q, which is not in the topology", task.ID, task.Component)
			}
			tasks[task.Component] = append(tasks[task.Component], task)
		}
	}
	for id, states := range header.States {
		before := previous.Components[id]
		if len(states) == 0 && len(tasks[id]) == 0 && !before.hasUndeclared() {
			continue // an ordinary spout has no part
		}
		if !coverAllHashes(tasks[id]) {
			return nil, fmt.Errorf("the parts of checkpoint %d do not have each task of %q exactly once", m.Number, id)
		}
		_, existed := previous.Components[id]
		if !existed {
			before.Watermark = math.MinInt64
		}
		m.Components[id] = combineComponent(before, states, tasks[id])
	}
	m.Files = namedFiles(m, parts)
	if err := checkValueBytes(m); err != nil {
		return nil, err
	}
	if err := m.check(); err != nil {
		return nil, fmt.Errorf("checkpoint %d: %w", m.Number, err)
	}
	return m, nil
}

func coverAllHashes(tasks []TaskPart) bool {
	byRange := slices.SortedFunc(slices.Values(tasks), func(a, b TaskPart) int { return cmp.Compare(a.Range.First, b.Range.First) })
	var next uint64
	for i, task := range byRange {
		if task.Range.First != next {
			return false
		}
		if task.Range.Last == math.MaxUint64 {
			return i == len(byRange)-1
		}
		next = task.Range.Last + 1
	}
	return false
}

// IsDropped reports whether c declared a state that the new declarations lack. What is stored under a name that was never
// declared, as tuples that await a retry are, stays for as long as its component does.
func (c Component) IsDropped(state string, declared []graph.State) bool {
	isIt := func(s graph.State) bool { return s.Name == state }
	return slices.ContainsFunc(c.States, isIt) && !slices.ContainsFunc(declared, isIt)
}

// hasUndeclared reports whether c has tables that would stay if it declared nothing.
func (c Component) hasUndeclared() bool {
	for state := range c.Tables {
		if !c.IsDropped(state, nil) {
			return true
		}
	}
	return false
}

func combineComponent(before Component, states []graph.State, tasks []TaskPart) Component {
	c := Component{Watermark: before.Watermark, Tables: map[string][]Table{}, Values: map[string]map[string][]byte{}}
	slices.SortFunc(tasks, func(a, b TaskPart) int { return cmp.Compare(a.ID, b.ID) })
	for _, task := range tasks {
		c.Watermark = max(c.Watermark, task.Watermark)
		for state, tables := range task.Tables {
			if !before.IsDropped(state, states) {
				c.Tables[state] = append(c.Tables[state], tables...)
			}
		}
	}
	c.Lags = lagsBehind(c.Watermark, before, tasks)
	for _, state := range states {
		state.Upgrades = nil // they belong to the program, not to what is stored
		c.States = append(c.States, state)

		values := map[string][]byte{}
		maps.Copy(values, before.Values[state.Name])
		for _, task := range slices.Backward(tasks) { // the lowest task writes last
			maps.Copy(values, task.Values[state.Name])
		}
		maps.DeleteFunc(values, func(_ string, value []byte) bool { return value == nil })
		if len(values) > 0 {
			c.Values[state.Name] = values
		}
	}
	return c
}

// namedFiles returns those of the parts' files that hold a table of m.
func namedFiles(m *Manifest, parts []Part) []File {
	wanted := map[string]bool{}
	for _, component := range m.Components {
		for _, tables := range component.Tables {
			for _, t := range tables {
				wanted[t.File] = true
			}
		}
	}
	var files []File
	for _, part := range parts {
		for _, f := range part.Files {
			if wanted[f.Name] {
				files = append(files, f)
				delete(wanted, f.Name)
			}
		}
	}
	slices.SortFunc(files, compareFiles)
	return files
}

func checkValueBytes(m *Manifest) error {
	var total, most int
	var largest string
	for id, component := range m.Components {
		for state, values := range component.Values {
			size := 0
			for name, value := range values {
				size += len(name) + len(value)
			}
			total += size
			if size > most {
				most, largest = size, fmt.Sprintf("%q of %q", state, id)
			}
		}
	}
	if total > MaxValueBytes {
		return fmt.Errorf("the topology's state.Tables hold %d bytes, and the limit is %d: delete entries of %s, which has %d, or keep them in keyed state",
			total, MaxValueBytes, largest, most)
	}
	return nil
}
