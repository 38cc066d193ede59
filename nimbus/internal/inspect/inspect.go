// Package inspect reads the entries of a checkpoint as JSON, without the program that wrote them.
package inspect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/thriftapi"
)

// maxAnswerBytes bounds the keys and values of one answer, apart from its last entry.
const maxAnswerBytes = 16 << 20

// errEnough ends a search that has found an entry for which the answer has no room.
var errEnough = errors.New("the answer is full")

// A search gathers the answer to one query.
type search struct {
	query   thriftapi.StateQuery
	entries []thriftapi.StateEntry
	bytes   int
}

// Entries returns what a query picks, by component and state, and whether it picks more than that.
// It reads the checkpoint's files through open.
func Entries(m *manifest.Manifest, query thriftapi.StateQuery, open func(manifest.File) (io.ReaderAt, error)) (_ []thriftapi.StateEntry, more bool, _ error) {
	if err := check(m, query); err != nil {
		return nil, false, err
	}
	query.Limit = cmp.Or(query.Limit, thriftapi.MaxStateEntries)
	s := &search{query: query, entries: []thriftapi.StateEntry{}}
	for _, id := range slices.Sorted(maps.Keys(m.Components)) {
		if query.Component != "" && query.Component != id {
			continue
		}
		err := s.addComponent(id, m.Components[id], store.NewReader(m, id, open))
		if errors.Is(err, errEnough) {
			return s.entries, true, nil
		}
		if err != nil {
			return nil, false, err
		}
	}
	return s.entries, false, nil
}

func check(m *manifest.Manifest, query thriftapi.StateQuery) error {
	var components, states []string
	for _, id := range slices.Sorted(maps.Keys(m.Components)) {
		if len(m.Components[id].States) > 0 {
			components = append(components, id)
		}
	}
	for _, state := range m.Components[query.Component].States {
		states = append(states, state.Name)
	}
	switch {
	case query.Limit < 0 || query.Limit > thriftapi.MaxStateEntries:
		return fmt.Errorf("the limit is %d, but must be from 1 to %d", query.Limit, thriftapi.MaxStateEntries)
	case query.Component != "" && !slices.Contains(components, query.Component):
		return fmt.Errorf("the checkpoint has no state of a component %.200q: those with state are %q", query.Component, components)
	case query.State != "" && !slices.Contains(states, query.State):
		return fmt.Errorf("component %.200q has no state %.200q: it has %q", query.Component, query.State, states)
	case len(query.Key) > 0 && query.State == "":
		return errors.New("a key needs a component and a state")
	}
	return nil
}

func (s *search) addComponent(id string, c manifest.Component, reader *store.Reader) error {
	for _, state := range c.States {
		var err error
		switch {
		case s.query.State != "" && s.query.State != state.Name:
		case state.Kind.IsKeyed():
			err = s.addKeyed(id, state, reader)
		default:
			err = s.addTable(id, state, c.Values[state.Name])
		}
		if err != nil {
			return fmt.Errorf("state %q of %q: %w", state.Name, id, err)
		}
	}
	return nil
}

func (s *search) add(e thriftapi.StateEntry) error {
	if len(s.entries) == s.query.Limit || s.bytes >= maxAnswerBytes {
		return errEnough
	}
	s.entries = append(s.entries, e)
	s.bytes += len(e.Component) + len(e.State) + len(e.Key) + len(e.Subkey) + len(e.Value)
	return nil
}

func (s *search) addTable(id string, state graph.State, values map[string][]byte) error {
	if len(s.query.Key) > 1 {
		return errors.New("a table's entry has one name, and no more fields")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if len(s.query.Key) == 1 && name != entryName(s.query.Key[0]) {
			continue
		}
		shown, err := schema.ValueJSON(state, values[name])
		if err != nil {
			return err
		}
		quoted, _ := json.Marshal(name) // a string always can be
		if err := s.add(thriftapi.StateEntry{Component: id, State: state.Name, Key: quoted, Value: shown}); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) addKeyed(id string, state graph.State, reader *store.Reader) error {
	all := reader.Scan(store.Key{State: state.Name})
	if len(s.query.Key) == 0 {
		return s.addEntries(id, state, all, anyKey)
	}
	wanted, err := parseKey(s.query.Key)
	if err != nil {
		return err
	}
	readings, err := wanted.readings()
	if err != nil {
		return err
	}
	before := len(s.entries)
	for _, key := range readings {
		key.State = state.Name
		if err := s.addEntries(id, state, reader.ScanKey(key), anyKey); err != nil {
			return err
		}
	}
	if len(s.entries) > before || !mustBeSearched(all) {
		return nil
	}
	return s.addEntries(id, state, reader.Scan(store.Key{State: state.Name}), wanted.matches)
}

// sampledEntries is how many of a state's entries are taken to show the types of all its keys.
const sampledEntries = 100

// mustBeSearched reports whether a state has keys that only a search can find.
func mustBeSearched(entries iter.Seq2[store.Entry, error]) bool {
	sampled := 0
	for stored, err := range entries {
		if err != nil || !canBeComputed(stored.Key.Key) { // the search reports the error
			return true
		}
		sampled++
		if sampled == sampledEntries {
			break
		}
	}
	return false
}

func anyKey([]byte) bool { return true }

func (s *search) addEntries(id string, state graph.State, entries iter.Seq2[store.Entry, error], isWanted func(key []byte) bool) error {
	for stored, err := range entries {
		if err != nil {
			return err
		}
		if stored.Order > 0 { // the rest only indexes the timers by time
			return nil
		}
		if !isWanted(stored.Key.Key) {
			continue
		}
		e, err := show(state, stored)
		if err != nil {
			return err
		}
		e.Component = id
		if err := s.add(e); err != nil {
			return err
		}
	}
	return nil
}

func show(state graph.State, stored store.Entry) (thriftapi.StateEntry, error) {
	e := thriftapi.StateEntry{State: state.Name}
	fields, err := value.DescribeKey(stored.Key.Key)
	if err != nil {
		return e, err
	}
	e.Key, err = json.Marshal(fields)
	if err == nil && state.Kind == graph.MapState {
		e.Subkey, err = schema.SubkeyJSON(state, stored.Subkey)
	}
	if err == nil {
		e.Value, err = schema.ValueJSON(state, stored.Value)
	}
	if stored.Expires != 0 {
		e.Expires = time.UnixMilli(stored.Expires).UTC()
	}
	return e, err
}
