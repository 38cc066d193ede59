package export

import (
	"crypto/rand"
	"fmt"

	"github.com/galestream/gale/internal/manifest"
)

// A Purpose says what becomes of the topology that a restored folder came from. It decides how sinks write the rows
// that were waiting in the checkpoint, and only the user can know it.
type Purpose int

const (
	// Unstated will do if no rows wait.
	Unstated Purpose = iota
	// Move takes the original's place, under any name and on any cluster. A store skips the rows that it already has.
	Move
	// Copy runs beside the original. It writes the waiting rows as its own, so no store takes one's batch for the other's.
	Copy
)

// applyTo readies the manifest that is being restored.
func (p Purpose) applyTo(m *manifest.Manifest) error {
	waiting := new(m.Checkpoint(manifest.File{})).DescribeUndelivered()
	if p == Unstated && waiting != "" {
		return fmt.Errorf("the checkpoint has %s that may or may not have been written. Add --move if the topology that it came from "+
			"has stopped for good: each row is then written once. Add --copy if that, or another restore of this folder, may run too: "+
			"this one then writes all those rows for itself", waiting)
	}
	if p == Copy {
		m.Copy = rand.Text()
	}
	return nil
}
