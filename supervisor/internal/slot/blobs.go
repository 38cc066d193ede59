package slot

import (
	"errors"
	"os"
	"path/filepath"
)

// outdated is the event which says that the running worker must restart for a blob's new version.
type outdated struct{}

// onOutdated has the worker stopped, which counts as no failure. The next fetch ends once the version is in place.
func (s *State) onOutdated() {
	s.worker.isOutdated = true
	s.distrustFiles()
}

// awaitOutdated returns nil unless there is a worker that an update of a blob could restart.
func (s *Slot) awaitOutdated() <-chan struct{} {
	w := s.state.worker
	if w.phase != running || w.job == (Job{}) {
		return nil
	}
	return s.node.Store.Outdated(w.job.DistID())
}

// linkBlobs makes whichever of the working folder's links to job's blobs is missing.
func (s *Slot) linkBlobs(job Job) error {
	var failures []error
	for _, target := range s.node.Store.BlobLinks(job.DistID()) {
		failures = append(failures, s.dir.link(filepath.Base(target), target))
	}
	return errors.Join(failures...)
}

// link makes name lead to target, unless it does.
func (d dir) link(name, target string) error {
	link := d.path(name)
	if current, _ := os.Readlink(link); current == target {
		return nil
	}
	return errors.Join(os.RemoveAll(link), os.Symlink(target, link))
}
