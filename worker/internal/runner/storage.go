package runner

import (
	"context"
	"errors"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/vault"
)

// A Storage is where a topology's checkpoints are: its commit record, and its files. Claim and Commit are never called
// at once.
type Storage interface {
	// Claim starts a run, and fences off all earlier ones.
	Claim(ctx context.Context) (Claim, error)
	// Commit is for the latest claim. After an error it is called again, unless that is [ErrFenced].
	Commit(ctx context.Context, c manifest.Checkpoint, m *manifest.Manifest) error
	// Files returns those of the state that a claim has named. Any goroutine may call it.
	Files(stateID string) (store.Files, error)
}

// ErrFenced says that a claim can never commit again.
var ErrFenced = errors.New("this worker may no longer commit")

// A Claim is the commit record as a run finds it.
type Claim struct {
	Run     int64  `json:"run"`
	StateID string `json:"state_id"`
	// Lineage and Fresh are as in [zkstate.StateRecord].
	Lineage string `json:"lineage"`
	Fresh   bool   `json:"fresh,omitempty"`
	// Committed is nil until the first commit.
	Committed *manifest.Checkpoint `json:"committed,omitempty"`
}

// open returns the claimed state's files, and the manifest that the run starts from, which is nil if it starts empty.
func (c Claim) open(ctx context.Context, storage Storage) (store.Files, *manifest.Manifest, error) {
	files, err := storage.Files(c.StateID)
	if err != nil || c.Committed == nil {
		return files, nil, err
	}
	m, err := vault.LoadManifest(ctx, files, c.Committed.Manifest)
	return files, m, err
}
