package store

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// A Lock keeps a second nimbus out of a folder. It is for one goroutine at a time.
type Lock struct{ *flock.Flock }

// NewLock returns the lock of dir, not yet taken.
func NewLock(dir string) Lock { return Lock{flock.New(filepath.Join(dir, "lock"))} }

// Renew takes the lock again if its file has been deleted: a lock on a deleted file keeps nobody out.
func (l Lock) Renew() error {
	held, heldErr := l.Stat()
	present, presentErr := os.Stat(l.Path())
	if l.Locked() && heldErr == nil && presentErr == nil && os.SameFile(held, present) {
		return nil
	}
	if err := l.Close(); err != nil {
		return err
	}
	dir := filepath.Dir(l.Path())
	if err := os.MkdirAll(dir, folderMode); err != nil {
		return err
	}
	locked, err := l.TryLock()
	if err == nil && !locked {
		return fmt.Errorf("another nimbus has begun to use %s: stop one of the two", dir)
	}
	return err
}
