package keeper

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

// Every supervisor notes which states the cluster has, whether or not it holds their files. If ZooKeeper loses its data
// while the holders are down, any other supervisor can then keep a submit from starting empty.

const (
	// knownFile has a leading dot, which no topology's folder can have.
	knownFile    = ".known.json"
	knownVersion = 1
)

type knownStates struct {
	Version int           `json:"version"`
	States  []vault.State `json:"states"`
}

// readKnown takes a damaged file for an empty one, so that it is made again from ZooKeeper.
func readKnown(dir string) ([]vault.State, error) {
	data, err := os.ReadFile(filepath.Join(dir, knownFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var known knownStates
	if json.Unmarshal(data, &known) != nil {
		return nil, nil
	}
	if known.Version > knownVersion {
		return nil, fmt.Errorf("%s was written by a later version of Gale: use that", filepath.Join(dir, knownFile))
	}
	return known.States, nil
}

// updateKnown brings the file up to date with ZooKeeper.
func (k *Keeper) updateKnown(ctx context.Context) error {
	records, err := k.Cluster.States(ctx)
	if err != nil {
		return err
	}
	before, err := readKnown(k.Dir)
	if err != nil {
		return err
	}
	after := nextKnown(before, records)
	if slices.Equal(before, after) {
		return nil
	}
	data, _ := json.Marshal(knownStates{knownVersion, after}) // it has only strings and a number
	return vault.WriteFile(filepath.Join(k.Dir, knownFile), bytes.NewReader(data))
}

// nextKnown returns, in order, the states that have a checkpoint, and those known before of which ZooKeeper says nothing.
func nextKnown(before []vault.State, records map[string]zkstate.StateRecord) (after []vault.State) {
	for _, state := range before {
		if records[state.Name].HasForgotten(state.ID) {
			after = append(after, state)
		}
	}
	for name, record := range records {
		if record.HasCheckpoints() {
			after = append(after, vault.State{Name: name, ID: record.ID})
		}
	}
	slices.SortFunc(after, compareStates)
	return after
}

func compareStates(a, b vault.State) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
}
