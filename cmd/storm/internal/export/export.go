// Package export copies a checkpoint from a cluster to a folder, and back, through nimbus.
package export

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/thriftapi"
)

const (
	// indexFile is written last, so a folder that has it is whole.
	indexFile = "checkpoint.json"
	version   = 1
	// unpinPatience is how long an export that was interrupted still tries to drop its savepoint.
	unpinPatience = 10 * time.Second
)

// An index describes an exported folder.
type index struct {
	Version int `json:"version"`
	// Name is that of the topology, for people to read. The folder can be restored under any name.
	Name       string              `json:"name"`
	Checkpoint manifest.Checkpoint `json:"checkpoint"`
}

// Nimbus is the part of a [thriftapi.Client] that this package calls.
type Nimbus interface {
	thriftapi.States
	Upload(ctx context.Context, path string, progress func(sent, total int64)) (location string, err error)
}

// Write copies a savepoint, or with "" the last checkpoint, to a new or empty folder.
func Write(ctx context.Context, nimbus Nimbus, name, savepoint, dir string) (_ manifest.Checkpoint, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return manifest.Checkpoint{}, err
	}
	if len(entries) > 0 {
		return manifest.Checkpoint{}, fmt.Errorf("%s is not empty: name a new folder", dir)
	}
	if savepoint != "" {
		checkpoint, err := findSavepoint(ctx, nimbus, name, savepoint)
		if err != nil {
			return checkpoint, err
		}
		return checkpoint, download(ctx, nimbus, name, checkpoint, dir)
	}
	// A savepoint keeps the files from the sweep while the topology runs on.
	savepoint = "export-" + strings.ToLower(rand.Text()[:8])
	checkpoint, err := nimbus.SaveState(ctx, name, savepoint)
	if err != nil {
		return checkpoint, err
	}
	err = download(ctx, nimbus, name, checkpoint, dir)
	unpinning, cancel := context.WithTimeout(context.WithoutCancel(ctx), unpinPatience)
	defer cancel()
	return checkpoint, errors.Join(err, nimbus.DropState(unpinning, name, savepoint, false))
}

func findSavepoint(ctx context.Context, nimbus Nimbus, name, savepoint string) (manifest.Checkpoint, error) {
	states, err := nimbus.States(ctx)
	if err != nil {
		return manifest.Checkpoint{}, err
	}
	for _, state := range states {
		if checkpoint, found := state.Savepoints[savepoint]; found && state.Name == name {
			return checkpoint, nil
		}
	}
	return manifest.Checkpoint{}, fmt.Errorf("%q has no savepoint %q: `storm state list` shows those that there are", name, savepoint)
}

func download(ctx context.Context, nimbus Nimbus, name string, checkpoint manifest.Checkpoint, dir string) error {
	if err := vault.MakeDir(dir); err != nil {
		return err
	}
	m, err := downloadManifest(ctx, nimbus, name, checkpoint, dir)
	if err != nil {
		return err
	}
	for _, f := range m.Files {
		if err := downloadFile(ctx, nimbus, name, f, dir); err != nil {
			return err
		}
	}
	text, err := json.MarshalIndent(index{version, name, checkpoint}, "", "  ")
	if err != nil {
		return err
	}
	return vault.WriteFile(filepath.Join(dir, indexFile), strings.NewReader(string(text)+"\n"))
}

func downloadManifest(ctx context.Context, nimbus Nimbus, name string, checkpoint manifest.Checkpoint, dir string) (*manifest.Manifest, error) {
	if err := downloadFile(ctx, nimbus, name, checkpoint.Manifest, dir); err != nil {
		return nil, err
	}
	return vault.ReadManifest(dir, checkpoint.Manifest)
}

// downloadFile asks for each holder's copy in turn, until one is whole.
func downloadFile(ctx context.Context, nimbus Nimbus, name string, f manifest.File, dir string) error {
	if !manifest.IsName(f.Name) {
		return fmt.Errorf("nimbus named the file %q, which no checkpoint has", f.Name)
	}
	for {
		content := &remoteFile{read: func(offset int64) ([]byte, error) { return nimbus.ReadStateFile(ctx, name, f, offset) }, size: f.Size}
		err := vault.WriteFile(filepath.Join(dir, f.Name), vault.Checked(content, f))
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, vault.ErrDamaged) || len(f.Holders) < 2:
			return fmt.Errorf("exporting %s: %w", f.Name, err)
		}
		f.Holders = f.Holders[1:]
	}
}

// A remoteFile is an [io.Reader] of a file that comes in chunks.
type remoteFile struct {
	read         func(offset int64) ([]byte, error)
	offset, size int64
	chunk        []byte
}

func (r *remoteFile) Read(p []byte) (int, error) {
	if r.offset >= r.size {
		return 0, io.EOF
	}
	if len(r.chunk) == 0 {
		chunk, err := r.read(r.offset)
		if err != nil {
			return 0, err
		}
		if len(chunk) == 0 {
			return 0, io.ErrUnexpectedEOF
		}
		r.chunk = chunk
	}
	n := copy(p, r.chunk)
	r.chunk, r.offset = r.chunk[n:], r.offset+int64(n)
	return n, nil
}
