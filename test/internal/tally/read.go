package tally

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/internal/vault"
)

// Read returns every entry in a folder that `storm state export` has written.
func Read(dir string) (State, error) {
	text, err := os.ReadFile(filepath.Join(dir, "checkpoint.json"))
	if err != nil {
		return nil, err
	}
	var index struct {
		Checkpoint struct{ Manifest manifest.File }
	}
	if err := json.Unmarshal(text, &index); err != nil {
		return nil, err
	}
	m, err := vault.ReadManifest(dir, index.Checkpoint.Manifest)
	if err != nil {
		return nil, err
	}
	open := func(f manifest.File) (io.ReaderAt, error) {
		data, err := os.ReadFile(filepath.Join(dir, f.Name))
		return bytes.NewReader(data), err
	}
	s := State{}
	for id, component := range m.Components {
		reader := store.NewReader(m, id, open)
		for _, declared := range component.States {
			prefix := id + "/" + declared.Name + "/"
			if declared.Kind.IsKeyed() {
				err = s.readKeyed(prefix, declared, reader)
			} else {
				err = s.readTable(prefix, declared, component.Values[declared.Name])
			}
			if err != nil {
				return nil, fmt.Errorf("reading %s: %w", prefix, err)
			}
		}
	}
	return s, nil
}

// add joins the values of one name, which are a list's items, or else an entry that is there twice.
func (s State) add(name string, value []byte) {
	s[name] = strings.TrimSpace(s[name] + " " + abridge(value))
}

func (s State) readTable(prefix string, declared graph.State, values map[string][]byte) error {
	for name, stored := range values {
		shown, err := schema.ValueJSON(declared, stored)
		if err != nil {
			return err
		}
		s.add(prefix+name, shown)
	}
	return nil
}

func (s State) readKeyed(prefix string, declared graph.State, reader *store.Reader) error {
	for entry, err := range reader.Scan(store.Key{State: declared.Name}) {
		if err != nil {
			return err
		}
		if entry.Order > 0 { // the rest indexes the timers by time, and is tested by their ringing
			return nil
		}
		fields, err := value.DescribeKey(entry.Key.Key)
		if err != nil {
			return err
		}
		name := prefix + fmt.Sprint(fields[0])
		if declared.Kind == graph.MapState {
			subkey, err := schema.SubkeyJSON(declared, entry.Subkey)
			if err != nil {
				return err
			}
			name += "/" + string(subkey)
		}
		shown := []byte("set")
		if !strings.HasSuffix(string(declared.Kind), "timer") {
			shown, err = schema.ValueJSON(declared, entry.Value)
		}
		if err != nil {
			return err
		}
		s.add(name, shown)
	}
	return nil
}
