package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

// needs is what one state's checkpoints name, as far as their manifests could be read.
type needs struct {
	// committed is nil if there is none, or it could not be read.
	committed *manifest.Manifest
	pinned    []*manifest.Manifest
	// latestRun has fenced off all earlier ones, so no later checkpoint can name any more of their files.
	latestRun int64
	// unreadRun is the latest run of a manifest that could not be read, or 0. It may name any file up to that run.
	unreadRun int64
	// files are those that the manifests name, and the manifests themselves, by name.
	files map[string]manifest.File
}

func (n needs) isGarbage(name string) bool {
	run, _, _, isTables := manifest.ParseFileName(name)
	if !isTables {
		run, _, _ = manifest.ParseName(name)
	}
	if _, isNamed := n.files[name]; isNamed || !manifest.IsName(name) || run <= n.unreadRun {
		return false
	}
	// A manifest that is gone may mean that ZooKeeper has been put back to an old copy, so that the later files are the state.
	isOfEndedRun := run < n.latestRun && n.unreadRun == 0
	return isOfEndedRun || manifest.IsGarbage(name, n.committed, n.pinned)
}

// manifests remembers those of the last pass, by SHA-256, so that an idle state and its savepoints are read once.
type manifests struct {
	last, current map[string]*manifest.Manifest
}

func (c *manifests) beginPass() { c.last, c.current = c.current, map[string]*manifest.Manifest{} }

// needsOf reads the manifests of a record. Beside an error, it returns what the others say.
func (k *Keeper) needsOf(ctx context.Context, state vault.State, record zkstate.StateRecord, cache *manifests) (needs, error) {
	n := needs{latestRun: record.Run, files: map[string]manifest.File{}}
	var problems []error
	read := func(checkpoint manifest.Checkpoint) *manifest.Manifest {
		n.files[checkpoint.Manifest.Name] = checkpoint.Manifest
		m, err := k.readManifest(ctx, state, checkpoint.Manifest, cache)
		if err != nil {
			problems = append(problems, fmt.Errorf("reading checkpoint %d: %w", checkpoint.Number, err))
			n.unreadRun = max(n.unreadRun, checkpoint.Run)
			return nil
		}
		for _, f := range m.Files {
			n.files[f.Name] = f
		}
		return m
	}
	if record.Committed != nil {
		n.committed = read(*record.Committed)
	}
	for _, pin := range record.Pins() {
		n.pinned = append(n.pinned, read(pin))
	}
	n.pinned = slices.DeleteFunc(n.pinned, func(m *manifest.Manifest) bool { return m == nil })
	return n, errors.Join(problems...)
}

func (k *Keeper) readManifest(ctx context.Context, state vault.State, f manifest.File, cache *manifests) (*manifest.Manifest, error) {
	m := cache.last[f.SHA256]
	var err error
	if m == nil {
		m, err = vault.ReadManifest(state.DirIn(k.Dir), f)
	}
	if err != nil {
		m, err = k.remote.Manifest(ctx, state, f)
	}
	if err != nil {
		return nil, err
	}
	cache.current[f.SHA256] = m
	return m, nil
}

func about(state vault.State, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the state of %s: %w", state.Name, err)
}
