package keeper

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/vault"
)

// A distantShelf takes as long to delete a file as S3 does.
type distantShelf struct {
	shelf
	removed atomic.Int64
}

func (s *distantShelf) remove(context.Context, vault.State, string) error {
	time.Sleep(50 * time.Millisecond)
	s.removed.Add(1)
	return nil
}

func TestASweepOfADistantStoreKeepsUpWithManyWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const filesInASecond = 200
		store := new(distantShelf)
		began := time.Now()
		testenv.Must(t, (&sweeper{shelf: store}).remove(t.Context(), vault.State{}, make([]vault.Held, filesInASecond)))
		if took := time.Since(began); took > time.Second || store.removed.Load() != filesInASecond {
			t.Errorf("it deleted %d of a second's %d files in %v", store.removed.Load(), filesInASecond, took)
		}
	})
}
