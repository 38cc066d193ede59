// Package storetest has the simplest place for a store's files, for tests of what lies above the store.
package storetest

import (
	"context"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/manifest"
)

// A Folder keeps files where they are. It neither syncs nor sums them, and has no second copy.
type Folder string

// Dir returns the folder's path.
func (f Folder) Dir() string { return string(f) }

// Fetch has nothing to do.
func (Folder) Fetch(context.Context, manifest.File) error { return nil }

// Refetch always fails.
func (Folder) Refetch(context.Context, manifest.File) error { return os.ErrNotExist }

// Keep only describes the file.
func (f Folder) Keep(_ context.Context, name string) (manifest.File, error) {
	info, err := os.Stat(filepath.Join(string(f), name))
	if err != nil {
		return manifest.File{}, err
	}
	return manifest.File{Name: name, Size: info.Size()}, nil
}
