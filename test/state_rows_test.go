//go:build linux

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi"
)

const discardRows = "gale.discard.rows=true"

// startWithSinkDown runs tally until a checkpoint has 50 rows for a sink whose folder does not exist.
func startWithSinkDown(t *testing.T) (o *operator, out string) {
	t.Helper()
	o = startConfigured(t, config.Config{config.ShutdownGrace.Name: 1}, 1)
	out = filepath.Join(o.Dir, "out")
	o.order(5, 1)
	o.succeeds(o.tally("t", "--sink", out))
	o.awaitUndelivered("t", 50)
	return o, out
}

func (o *operator) awaitUndelivered(name string, rows int64) {
	o.Helper()
	o.eventually("a checkpoint with the rows", func() bool {
		states, err := o.nimbus.States(o.Context())
		o.check(err)
		return slices.ContainsFunc(states, func(s thriftapi.StateSummary) bool {
			return s.Name == name && s.Committed != nil && s.Committed.Undelivered["out"] == rows
		})
	})
}

func TestRowsThatAKillLeavesAreWrittenOrGivenUpOnPurpose(t *testing.T) {
	o, out := startWithSinkDown(t)
	const rows = `50 rows of the sink "out"`
	o.succeeds(o.storm("state", "save", "t", "early"))
	o.mentions(o.succeeds(o.storm("kill", "t", "-w", "0")), rows, "the next submit writes them")
	o.awaitNoTrace()
	o.mentions(o.succeeds(o.storm("state", "list")), rows)
	o.mentions(o.fails(o.tally("t", "--sink", out, "--fresh")), rows, discardRows)
	o.mentions(o.fails(o.tally("t", "--resume", "--drop-state")), rows, discardRows)
	o.mentions(o.fails(o.storm("state", "drop", "t")), rows, discardRows)
	o.mentions(o.fails(o.storm("state", "restore", "t", "early")), rows, discardRows)
	exported := filepath.Join(o.Dir, "exported")
	o.succeeds(o.storm("state", "export", "t", exported))
	o.mentions(o.fails(o.storm("state", "restore", "t", "--from", exported, "--move")), rows, discardRows)
	_, err := o.nimbus.RestoreState(o.Context(), "t", thriftapi.StateSource{Savepoint: "early"})
	o.mentions(fmt.Sprint(err), rows, discardRows)
	o.mentions(fmt.Sprint(o.nimbus.DropState(o.Context(), "t", "", false)), rows, discardRows)

	o.mentions(o.fails(o.storm("state", "restore", "renamed", "--from", exported)), rows, "--move", "--copy")

	// The sink names its files by writer and batch, so a batch that is written again under its writer adds none.
	o.check(os.Mkdir(out, 0o700))
	expectRows := func(name string, want int) {
		t.Helper()
		o.succeeds(o.tally(name, "--sink", out))
		o.awaitUndelivered(name, 0)
		o.equal("rows after "+name, len(o.list(out)), want)
		o.succeeds(o.storm("kill", name, "-w", "0"))
		o.awaitNoTrace()
	}
	expectRows("t", 50)
	o.succeeds(o.storm("state", "restore", "renamed", "--from", exported, "--move"))
	expectRows("renamed", 50)
	// A copy under the original's own name, as on a second cluster.
	o.succeeds(o.storm("state", "restore", "t", "--from", exported, "--copy"))
	expectRows("t", 100)
	o.succeeds(o.storm("state", "restore", "t", "early"))

	o.mentions(o.fails(o.storm("state", "drop", "t")), rows)
	o.succeeds(o.storm("state", "restore", "t", "--from", exported, "--move", "-c", discardRows))
	o.succeeds(o.storm("state", "drop", "t", "-c", discardRows))
}

func TestAReplaceRemovesASinkOnlyOnceItHasWrittenItsRows(t *testing.T) {
	o, out := startWithSinkDown(t)
	before := o.placement("t")
	o.mentions(o.fails(o.tally("t", "--replace", "-w", "0", "--drop-state")), `50 rows of the sink "out"`, discardRows)
	o.mentions(o.fails(o.tally("t", "--replace", "-w", "0", "--fresh", "--sink", out)), `50 rows of the sink "out"`)
	o.equal("the workers", o.placement("t").PIDs, before.PIDs)

	o.check(os.Mkdir(out, 0o700))
	o.succeeds(o.tally("t", "--replace"))
	o.equal("rows written", len(o.list(out)), 50)

	o.succeeds(o.tally("t", "--replace", "--sink", out+"-missing"))
	o.order(6, 10)
	o.awaitUndelivered("t", 10)
	o.succeeds(o.tally("t", "--replace", "-w", "0", "-c", discardRows))
	o.order(7, 100)
	o.awaitTally("t", 7, 115)
}
