package slot

import (
	"errors"
	"path/filepath"
)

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
