package export

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
)

// restoreLocal restores the last checkpoint in a folder of --gale-state. It holds the folder's lock meanwhile, so the
// program is not running: one that ran on would commit what the cluster then did again.
func restoreLocal(ctx context.Context, nimbus Nimbus, name, dir string, options Options) (manifest.Checkpoint, error) {
	folder, err := vault.Folder(dir)
	if err != nil {
		return manifest.Checkpoint{}, fmt.Errorf("a folder of --gale-state is restored only once its program has stopped: %w", err)
	}
	defer folder.Close()
	checkpoint, err := folder.Committed()
	if err != nil {
		return manifest.Checkpoint{}, err
	}
	if checkpoint == nil {
		return manifest.Checkpoint{}, fmt.Errorf("the program that used %s committed no checkpoint, so there is no state to restore", dir)
	}
	path := filepath.Join(dir, vault.OriginFile)
	origin, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(origin, &checkpoint.Origin)
	}
	if err != nil {
		return manifest.Checkpoint{}, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return restore(ctx, nimbus, name, *checkpoint, folder.Dir(), options)
}
