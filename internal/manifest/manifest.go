// Package manifest describes a checkpoint: which tables of which files hold each component's state. It also decides how
// the workers' parts become one manifest, and which files are no longer needed. It does no I/O.
package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/gzipped"
)

// Version is that of the format which this release writes.
const Version = 1

// maxBytes limits a manifest's JSON.
const maxBytes = 256 << 20

// A Manifest is one checkpoint. It is not changed once it is made.
type Manifest struct {
	Version int `json:"version"`
	// Run is the run that took the checkpoint, and Number is the checkpoint's own.
	Run    int64     `json:"run"`
	Number int64     `json:"number"`
	Time   time.Time `json:"time"`
	// Components are by id.
	Components map[string]Component `json:"components,omitempty"`
	// Files are those that hold the tables, in order of name.
	Files []File `json:"files,omitempty"`
	// Writers says, for each worker of the run, which of its other files a later checkpoint may still name.
	Writers map[int]Serials `json:"writers,omitempty"`
	// Standings say how far the spouts and the sinks had got.
	Standings Standings `json:"standings,omitempty"`
	// Copy is a random id that the state was given when it was last restored as a copy, or "". Later checkpoints keep it.
	// By it a sink tells the rows that it shares with the original from its own.
	Copy string `json:"copy,omitempty"`
}

// A Component is what a checkpoint holds of one spout or bolt.
type Component struct {
	// States are the declarations, with the schemas in which the values are stored.
	States []graph.State `json:"states,omitempty"`
	// Tables are by the state's name. Of those that count for any one hash, the newest is first.
	Tables map[string][]Table `json:"tables,omitempty"`
	// Watermark is the highest that any of the tasks has reached.
	Watermark int64 `json:"watermark,omitempty"`
	// Lags are the hashes that no task has taken as far as that. They are in order, and do not overlap.
	Lags []Lag `json:"lags,omitempty"`
	// Values are the entries of each state.Table: by the state's name, and then by the entry's.
	Values map[string]map[string][]byte `json:"values,omitempty"`
}

// Name returns the name of the file in which m is stored.
func (m *Manifest) Name() string { return Name(m.Run, m.Number) }

// Bytes returns the size of the files that m names.
func (m *Manifest) Bytes() int64 {
	var sum int64
	for _, f := range m.Files {
		sum += f.Size
	}
	return sum
}

// File returns the file of that name, if m names it.
func (m *Manifest) File(name string) (File, bool) {
	place, found := slices.BinarySearchFunc(m.Files, File{Name: name}, compareFiles)
	if !found {
		return File{}, false
	}
	return m.Files[place], true
}

// Encode returns m as gzipped JSON.
func (m *Manifest) Encode() ([]byte, error) {
	plain, err := json.Marshal(m)
	if err != nil {
		return nil, fmt.Errorf("encoding the manifest: %w", err)
	}
	if len(plain) > maxBytes {
		return nil, fmt.Errorf("the manifest has %d bytes, and the limit is %d", len(plain), maxBytes)
	}
	return gzipped.Pack(plain), nil
}

// Decode reverses [Manifest.Encode]. Every name of a file in the result is one that [FileName] makes, so it is safe in a path.
func Decode(data []byte) (*Manifest, error) {
	plain, err := gzipped.Unpack(data, maxBytes)
	if err != nil {
		return nil, fmt.Errorf("the manifest is damaged: %w", err)
	}
	var m Manifest
	err = json.Unmarshal(plain, &m)
	if m.Version > Version {
		return nil, fmt.Errorf("the manifest has version %d, and this release reads up to %d: use a later one", m.Version, Version)
	}
	if err == nil {
		slices.SortFunc(m.Files, compareFiles)
		err = m.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the manifest is damaged: %w", err)
	}
	return &m, nil
}

// check makes sure that every table lies inside a file that m lists.
func (m *Manifest) check() error {
	if m.Version < 1 {
		return fmt.Errorf("it has version %d", m.Version)
	}
	for _, f := range m.Files {
		if _, _, _, ok := ParseFileName(f.Name); !ok {
			return fmt.Errorf("%q is not the name of a file of tables", f.Name)
		}
	}
	for id, component := range m.Components {
		for state, tables := range component.Tables {
			for _, t := range tables {
				f, listed := m.File(t.File)
				if !listed || t.Offset < 0 || t.Size <= 0 || t.Size > f.Size-t.Offset {
					return fmt.Errorf("state %q of %q has a table in %q, which is not listed or is too short for it", state, id, t.File)
				}
			}
		}
	}
	return nil
}
