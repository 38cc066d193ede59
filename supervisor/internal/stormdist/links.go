package stormdist

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/galestream/gale/internal/blob"
)

// BlobLinks returns the path of the link to each of a held topology's blobs, once it has been fetched.
func (s *Store) BlobLinks(id string) (paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.topologies[id]
	if t == nil { // a worker was found whose topology is not known
		return nil
	}
	for _, m := range t.mounts {
		paths = append(paths, m.link)
	}
	return paths
}

// Outdated returns a channel that closes when a held topology's workers must stop, because a blob with workerRestart has
// been updated. The update is applied when the last has stopped, and [Store.Fetch] waits for that.
func (s *Store) Outdated(id string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.topologies[id].outdated
}

// adopt makes m's link lead to a folder of the cache: now, or once the workers have stopped.
func (s *Store) adopt(m *mount, folder string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := m.owner
	if t.life.Err() != nil { // its folder may be another's by now
		return t.life.Err()
	}
	defer t.announceStaged()
	if m.WorkerRestart && t.isOccupied() && m.linked != folder && m.linked != "" {
		m.staged = folder
		return nil
	}
	return s.relinkLocked(m, folder)
}

// applyStagedLocked is for a topology whose last worker has stopped.
func (s *Store) applyStagedLocked(t *topology) {
	for _, m := range t.mounts {
		if m.staged == "" {
			continue
		}
		if err := s.relinkLocked(m, m.staged); err != nil {
			s.log.Warn("cannot switch to a blob's new version; will keep trying", "key", m.Key, "error", err)
		}
	}
	t.announceStaged()
}

// relinkLocked replaces m's link in one step, so that its path always leads to one whole version.
func (s *Store) relinkLocked(m *mount, folder string) error {
	m.staged = ""
	target := filepath.Join(s.cache, folder, m.Key)
	if current, _ := os.Readlink(m.link); current == target {
		return nil
	}
	fresh, err := s.scratchPath()
	if err != nil {
		return err
	}
	defer s.remove(fresh)
	if err := os.Symlink(target, fresh); err != nil {
		return err
	}
	if info, err := os.Lstat(m.link); err == nil && info.IsDir() {
		s.dropDamaged(m.link)
	}
	if err := os.Rename(fresh, m.link); err != nil {
		return err
	}
	m.linked = folder
	s.log.Info("linked a blob", "link", m.link, "version", blob.VersionOf(folder))
	s.sweepLocked()
	return nil
}

// announceStaged keeps exactly one of t's two channels closed. The caller holds the store's lock.
func (t *topology) announceStaged() {
	hasStaged := slices.ContainsFunc(t.mounts, func(m *mount) bool { return m.staged != "" })
	switch {
	case hasStaged && !t.isOutdated:
		close(t.outdated)
		t.upToDate = make(chan struct{})
	case !hasStaged && t.isOutdated:
		close(t.upToDate)
		t.outdated = make(chan struct{})
	}
	t.isOutdated = hasStaged
}
