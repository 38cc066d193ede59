package stormdist

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/galestream/gale/internal/blob"
)

// KeepSweeping removes the versions of blobs that nothing uses any more, until ctx ends.
func (s *Store) KeepSweeping(ctx context.Context) {
	ticks := time.Tick(s.blobs.Retention)
	for {
		select {
		case <-ticks:
			s.mu.Lock()
			s.sweepLocked()
			s.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

// sweepLocked removes the versions that have been unused for the retention, and all but the latest few of each blob.
func (s *Store) sweepLocked() {
	entries, _ := os.ReadDir(s.cache) // there is none until a topology uses a blob
	for _, entry := range entries {
		s.versionLocked(entry.Name())
	}
	if len(s.versions) == 0 {
		return
	}
	inUse, now := s.versionsInUseLocked(), time.Now()
	var unused []string
	for folder, v := range s.versions {
		if inUse[folder] {
			v.unusedSince = time.Time{}
			continue
		}
		if v.unusedSince.IsZero() {
			v.unusedSince = now
		}
		unused = append(unused, folder)
	}
	slices.SortFunc(unused, func(a, b string) int { return s.versions[b].unusedSince.Compare(s.versions[a].unusedSince) })
	spares := map[string]int{}
	for _, folder := range unused {
		family := blob.FamilyOf(folder)
		spares[family]++
		if spares[family] > blob.SpareVersions || now.Sub(s.versions[folder].unusedSince) >= s.blobs.Retention {
			delete(s.versions, folder)
			s.discard(filepath.Join(s.cache, folder))
		}
	}
}

// versionsInUseLocked reads the links on disk too, for the topologies that this supervisor has not fetched since it started.
func (s *Store) versionsInUseLocked() map[string]bool {
	inUse := map[string]bool{}
	for id, t := range s.topologies {
		for _, m := range t.mounts {
			inUse[m.linked], inUse[m.staged], inUse[m.wanted] = true, true, true
		}
		entries, _ := os.ReadDir(filepath.Join(s.dir, id)) // a folder that is lost has no links
		for _, entry := range entries {
			target, err := os.Readlink(filepath.Join(s.dir, id, entry.Name()))
			if err == nil {
				inUse[blob.FolderIn(target)] = true
			}
		}
	}
	return inUse
}
