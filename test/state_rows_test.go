//go:build linux

package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/galestream/gale/internal/config"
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
		return len(states) == 1 && states[0].Name == name && states[0].Committed != nil && states[0].Committed.Undelivered["out"] == rows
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

	o.check(os.Mkdir(out, 0o700))
	o.succeeds(o.tally("t", "--sink", out))
	o.eventually("the rows to be written", func() bool { return len(o.list(out)) == 50 })
	o.succeeds(o.storm("kill", "t"))
	o.awaitNoTrace()
	o.succeeds(o.storm("state", "restore", "t", "early"))

	o.mentions(o.fails(o.storm("state", "drop", "t")), rows)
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
