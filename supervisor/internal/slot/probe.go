package slot

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/galestream/gale/internal/config"
)

const (
	// spareMemoryMB is for what a worker needs however small its setting.
	spareMemoryMB = 128
	// restPerLook keeps looking for damage to about a hundredth of a core, however many files a bundle has.
	restPerLook = 100
)

// probe looks at the running worker and at all that it needs on disk, and puts back what the slot itself can.
func (s *Slot) probe() probed {
	job := s.state.worker.job
	// A worker starts a new log when its own is deleted, but does not make the folder.
	err := errors.Join(
		s.dir.furnish(s.node.Store.Resources(job.DistID())),
		s.linkBlobs(job),
		s.dir.keepRecords(s.session.PID, job, s.contract),
		s.output.makeFolder())
	if err != nil {
		s.complain.Do(func() { s.log.Warn("cannot restore a worker's folders", "error", err) })
	}
	result := probed{beat: s.dir.lastBeat(), excess: s.excess(), stranded: s.isStranded()}
	if now := time.Now(); result.stranded || now.After(s.nextLook) {
		result.changed = s.node.Store.Changed(job.DistID())
		s.nextLook = now.Add(restPerLook * time.Since(now))
	}
	return result
}

// excess says how far the worker has outgrown its memory setting, or "" unless that is too far.
func (s *Slot) excess() string {
	usedMB := float64(s.session.Memory() >> 20)
	if s.memoryMB == 0 || usedMB <= 2*s.memoryMB+spareMemoryMB {
		return ""
	}
	return fmt.Sprintf("used %.0f MB of memory, far more than its %s (%g)", usedMB, config.WorkerMemoryMB.Name, s.memoryMB)
}

// isStranded reports whether the worker can no longer reach its resources or its blobs by a relative path. A process stays in a
// working folder that has been deleted, even once there is a new one of the same name.
func (s *Slot) isStranded() bool {
	current, err := os.Stat(string(s.dir))
	if err != nil || os.SameFile(current, s.startedIn) {
		return false
	}
	id := s.state.worker.job.DistID()
	resources, _ := os.ReadDir(s.node.Store.Resources(id)) // a later probe sees them mended
	return len(resources) > 0 || len(s.node.Store.BlobLinks(id)) > 0
}
