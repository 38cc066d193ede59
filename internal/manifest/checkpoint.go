package manifest

import (
	"fmt"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

// A Checkpoint names a manifest that was committed. ZooKeeper, local mode's folder, exports and nimbus's answers all hold
// it in this form.
type Checkpoint struct {
	Run    int64     `json:"run"`
	Number int64     `json:"number"`
	Time   time.Time `json:"time"`
	// Bytes is the size of the files that the manifest names.
	Bytes    int64 `json:"bytes"`
	Manifest File  `json:"manifest"`
	// Origin describes the topology that took it. It is nil in local mode, and if ZooKeeper had once forgotten the checkpoint.
	Origin *graph.Origin `json:"origin,omitempty"`
}

// Checkpoint returns the record of m, which is stored in that file.
func (m *Manifest) Checkpoint(stored File) Checkpoint {
	return Checkpoint{Run: m.Run, Number: m.Number, Time: m.Time, Bytes: m.Bytes(), Manifest: stored}
}

// Describe gives c's number, age and size, for people to read.
func (c Checkpoint) Describe(now time.Time) string {
	age := max(0, now.Sub(c.Time)).Round(time.Second)
	return fmt.Sprintf("checkpoint %d (%v old, %s)", c.Number, age, stats.Size(c.Bytes))
}
