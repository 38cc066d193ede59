package vault

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/galestream/gale/internal/manifest"
)

// Linux can sync neither the null device nor a folder of /proc, so they stand in for a failing disk and for a network's folder.

func TestAFileThatCannotBeSyncedIsToldFromOneThatCannotBeOpened(t *testing.T) {
	path := filepath.Join(t.TempDir(), "1-1-1.tables")
	if err := Sync(path); err == nil || errors.Is(err, manifest.ErrUnsynced) {
		t.Errorf("for a missing file, got %v", err)
	}
	if err := os.Symlink(os.DevNull, path); err != nil {
		t.Fatal(err)
	}
	if err := Sync(path); !errors.Is(err, manifest.ErrUnsynced) {
		t.Errorf("got %v, want %v", err, manifest.ErrUnsynced)
	}
}

func TestAFileSystemNeedNotBeAbleToSyncFolders(t *testing.T) {
	if err := SyncDir("/proc/self"); err != nil {
		t.Error(err)
	}
}
