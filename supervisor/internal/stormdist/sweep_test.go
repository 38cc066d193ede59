package stormdist

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
)

func TestUnusedVersionsAreFewAndGoAfterTheRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _, err := Open(t.TempDir(), nil, BlobSetup{Retention: time.Minute}, testenv.Logger(t))
		testenv.Must(t, err)
		defer s.Close()
		sweep := func() (left []string) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.sweepLocked()
			entries, err := os.ReadDir(s.cache)
			testenv.Must(t, err)
			for _, entry := range entries {
				left = append(left, entry.Name())
			}
			return left
		}
		// This topology has not been fetched, so only its link says what it uses.
		s.Hold("t")
		testenv.Must(t, os.Mkdir(filepath.Join(s.dir, "t"), 0o700))
		testenv.Must(t, os.Symlink(filepath.Join(s.cache, "0-a", "key"), filepath.Join(s.dir, "t", "data")))
		for _, folder := range []string{"0-a", "0-b", "1-a", "2-a", "3-a"} {
			testenv.Must(t, os.MkdirAll(filepath.Join(s.cache, folder), 0o700))
			sweep()
			time.Sleep(time.Second)
		}
		if left := sweep(); !slices.Equal(left, []string{"0-a", "0-b", "2-a", "3-a"}) {
			t.Errorf("at first %q are left", left)
		}
		time.Sleep(time.Minute)
		if left := sweep(); !slices.Equal(left, []string{"0-a"}) {
			t.Errorf("in the end %q are left", left)
		}
	})
}
