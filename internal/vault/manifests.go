package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/manifest"
)

// StoreManifest writes m among the files and keeps it. It makes one attempt, and may be called again with the same m.
func StoreManifest(ctx context.Context, files Files, m *manifest.Manifest) (manifest.File, error) {
	data, err := m.Encode()
	if err != nil {
		return manifest.File{}, err
	}
	name := m.Name()
	if err := WriteFile(filepath.Join(files.Dir(), name), bytes.NewReader(data)); err != nil {
		return manifest.File{}, fmt.Errorf("writing a checkpoint's manifest: %w", err)
	}
	return files.Keep(ctx, name)
}

// LoadManifest reads the manifest in f, and fetches it again if the local copy is damaged.
func LoadManifest(ctx context.Context, files Files, f manifest.File) (*manifest.Manifest, error) {
	if err := files.Fetch(ctx, f); err != nil {
		return nil, err
	}
	m, err := ReadManifest(files.Dir(), f)
	if !errors.Is(err, ErrDamaged) {
		return m, err
	}
	if err := files.Refetch(ctx, f); err != nil {
		return nil, err
	}
	return ReadManifest(files.Dir(), f)
}

// ReadManifest reads the manifest in f from a folder, and from nowhere else.
func ReadManifest(dir string, f manifest.File) (*manifest.Manifest, error) {
	if err := CheckName(f.Name); err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(dir, f.Name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return decodeManifest(f, Checked(file, f))
}

func decodeManifest(f manifest.File, content io.Reader) (*manifest.Manifest, error) {
	data, err := io.ReadAll(content)
	if err != nil {
		return nil, err
	}
	m, err := manifest.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", f.Name, err)
	}
	return m, nil
}
