package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/config"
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
	// Undelivered counts, by sink, the rows in it that had not been seen to be written.
	Undelivered map[string]int64 `json:"undelivered,omitempty"`
}

// Checkpoint returns the record of m, which is stored in that file.
func (m *Manifest) Checkpoint(stored File) Checkpoint {
	c := Checkpoint{Run: m.Run, Number: m.Number, Time: m.Time, Bytes: m.Bytes(), Manifest: stored}
	for id, standing := range m.Standings {
		if standing.UndeliveredRows == 0 {
			continue
		}
		if c.Undelivered == nil {
			c.Undelivered = map[string]int64{}
		}
		c.Undelivered[id] = standing.UndeliveredRows
	}
	return c
}

// Describe gives c's number, age and size, for people to read.
func (c Checkpoint) Describe(now time.Time) string {
	age := max(0, now.Sub(c.Time)).Round(time.Second)
	return fmt.Sprintf("checkpoint %d (%v old, %s)", c.Number, age, stats.Size(c.Bytes))
}

// DescribeUndelivered names the undelivered rows of all but the given sinks. It returns "" if there are none, or c is nil.
func (c *Checkpoint) DescribeUndelivered(except ...string) string {
	if c == nil {
		return ""
	}
	var counts []string
	for _, id := range slices.Sorted(maps.Keys(c.Undelivered)) {
		if !slices.Contains(except, id) {
			counts = append(counts, fmt.Sprintf("%d rows of the sink %q", c.Undelivered[id], id))
		}
	}
	return strings.Join(counts, ", ")
}

// ErrUndelivered refuses to give up a checkpoint that has rows which a sink has yet to write.
var ErrUndelivered = errors.New("that would discard rows which may not have been written")

// CheckRowsKept fails with [ErrUndelivered] unless the heirs, which are the sinks that go on from c, have all its rows.
func (c *Checkpoint) CheckRowsKept(heirs ...string) error {
	lost := c.DescribeUndelivered(heirs...)
	if lost == "" {
		return nil
	}
	return fmt.Errorf("%w (%s): first let the topology that has that sink write them and drain, or add -c %s=true to give them up",
		ErrUndelivered, lost, config.DiscardRows.Name)
}
