package export

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/thriftapi"
)

// Options are the user's choices for [Restore].
type Options struct {
	Purpose Purpose
	// DiscardRows gives up the name's present state even if that has rows which a sink has yet to write.
	DiscardRows bool
}

// Restore makes an exported folder, or one of local mode, the state of a name. Until its last step, the name keeps the
// state that it had.
func Restore(ctx context.Context, nimbus Nimbus, name, dir string, options Options) (manifest.Checkpoint, error) {
	if vault.IsFolder(dir) {
		return restoreLocal(ctx, nimbus, name, dir, options)
	}
	checkpoint, err := readIndex(dir)
	if err != nil {
		return checkpoint, err
	}
	return restore(ctx, nimbus, name, checkpoint, dir, options)
}

// restore uploads a checkpoint whose files are in dir.
func restore(ctx context.Context, nimbus Nimbus, name string, checkpoint manifest.Checkpoint, dir string, options Options) (manifest.Checkpoint, error) {
	m, err := readChecked(dir, checkpoint)
	if err != nil {
		return checkpoint, err
	}
	if err := options.Purpose.applyTo(m); err != nil {
		return checkpoint, err
	}
	run, err := nimbus.BeginStateImport(ctx, name, options.DiscardRows)
	if err != nil {
		return checkpoint, err
	}
	// The files get names of that run, since their own may be taken in this state, or look like garbage to its sweep.
	moved := map[string]manifest.File{}
	for i, f := range m.Files {
		stored, err := upload(ctx, nimbus, name, filepath.Join(dir, f.Name), manifest.FileName(run, 0, int64(i+1)))
		if err != nil {
			return checkpoint, err
		}
		if stored.SHA256 != f.SHA256 {
			return checkpoint, fmt.Errorf("%s has changed since it was checked: repeat the command", filepath.Join(dir, f.Name))
		}
		moved[f.Name] = stored
	}
	rename(m, run, moved)
	checkpoint.Manifest, err = uploadManifest(ctx, nimbus, name, m)
	if err != nil {
		return checkpoint, err
	}
	return nimbus.RestoreState(ctx, name, thriftapi.StateSource{Imported: &checkpoint, DiscardRows: options.DiscardRows})
}

// readIndex returns the checkpoint that an exported folder has.
func readIndex(dir string) (manifest.Checkpoint, error) {
	path := filepath.Join(dir, indexFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no %s: name a folder that `storm state export` has finished writing, or one of --gale-state", path)
	}
	if err != nil {
		return manifest.Checkpoint{}, err
	}
	var exported index
	err = json.Unmarshal(text, &exported)
	switch {
	case exported.Version > version:
		return manifest.Checkpoint{}, fmt.Errorf("%s has version %d, and this release reads up to %d: use a later one", path, exported.Version, version)
	case err != nil || !manifest.IsName(exported.Checkpoint.Manifest.Name):
		return manifest.Checkpoint{}, fmt.Errorf("%s is damaged: copy it again, or export again", path)
	}
	return exported.Checkpoint, nil
}

// readChecked returns a checkpoint's manifest, having checked every file that it names.
func readChecked(dir string, checkpoint manifest.Checkpoint) (*manifest.Manifest, error) {
	m, err := vault.ReadManifest(dir, checkpoint.Manifest)
	if err != nil {
		return nil, fmt.Errorf("reading the manifest in %s: %w", dir, err)
	}
	for _, f := range m.Files {
		if err := vault.Verify(filepath.Join(dir, f.Name), f); err != nil {
			return nil, fmt.Errorf("checking %s: %w", filepath.Join(dir, f.Name), err)
		}
	}
	return m, nil
}

// rename turns m into a manifest of another run, whose files have moved.
func rename(m *manifest.Manifest, run int64, moved map[string]manifest.File) {
	m.Run, m.Writers = run, nil
	for i, f := range m.Files {
		m.Files[i] = moved[f.Name]
	}
	for _, component := range m.Components {
		for _, tables := range component.Tables {
			for i, table := range tables {
				tables[i].File = moved[table.File].Name
			}
		}
	}
}

func upload(ctx context.Context, nimbus Nimbus, name, path, file string) (manifest.File, error) {
	location, err := nimbus.Upload(ctx, path, nil)
	if err != nil {
		return manifest.File{}, err
	}
	return nimbus.ImportStateFile(ctx, name, file, location)
}

func uploadManifest(ctx context.Context, nimbus Nimbus, name string, m *manifest.Manifest) (manifest.File, error) {
	encoded, err := m.Encode()
	if err != nil {
		return manifest.File{}, err
	}
	scratch, err := os.MkdirTemp("", "gale-restore-")
	if err != nil {
		return manifest.File{}, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, m.Name())
	if err := os.WriteFile(path, encoded, 0o600); err != nil {
		return manifest.File{}, err
	}
	return upload(ctx, nimbus, name, path, m.Name())
}
