package export

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/galestream/gale/internal/manifest"
)

// CheckReachable returns an error unless every file of every checkpoint and savepoint is on a supervisor that runs, or
// in the shared store. It reads only each file's last byte. A running topology may delete a file meanwhile, so one
// failure does not prove a loss.
func CheckReachable(ctx context.Context, nimbus Nimbus) error {
	states, err := nimbus.States(ctx)
	if err != nil {
		return err
	}
	for _, state := range states {
		if len(state.Forgotten) > 0 {
			return fmt.Errorf("ZooKeeper has forgotten state of %q, so its files cannot be checked", state.Name)
		}
		checkpoints := slices.Collect(maps.Values(state.Savepoints))
		if state.Committed != nil {
			checkpoints = slices.Insert(checkpoints, 0, *state.Committed) // first, since it is soon outdated
		}
		for _, checkpoint := range checkpoints {
			if err := checkFiles(ctx, nimbus, state.Name, checkpoint); err != nil {
				return fmt.Errorf("the state of %q cannot be read: %w", state.Name, err)
			}
		}
	}
	return nil
}

func checkFiles(ctx context.Context, nimbus Nimbus, name string, checkpoint manifest.Checkpoint) error {
	dir, err := os.MkdirTemp("", "gale-manifest-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	m, err := downloadManifest(ctx, nimbus, name, checkpoint, dir)
	if err != nil {
		return err
	}
	for _, f := range m.Files {
		if _, err := nimbus.ReadStateFile(ctx, name, f, f.Size-1); err != nil {
			return err
		}
	}
	return nil
}
