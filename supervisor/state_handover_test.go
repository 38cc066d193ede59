package supervisor_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

// drain returns once the node says that it has handed over its state.
func (c *cluster) drain(n *node) {
	c.t.Helper()
	must(c.t, c.leader.SetDrained(c.t.Context(), n.host, true))
	testenv.Eventually(c.t, "the handover", func() bool { return n.awaitRegistration().Progress.Handover.Done })
}

func TestAHandoverLeavesTwoWholeCopiesOfAllThatASweepWouldKeep(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(3, noRepair)
	k, forgotten := c.newState("words"), c.newState("forgotten")
	worker := k.workerOn(nodes[0])
	named := k.keep(worker, 1, 1)
	checkpoint := k.commit(worker, 1, 1, 2, named)
	damaged := k.pathOn(k.holders(nodes[1:], named)[0], named)
	corrupt(t, damaged)
	uncommitted := manifest.File{Name: manifest.FileName(1, 1, 2)}
	k.write(worker, uncommitted.Name, 100)
	orphan := forgotten.keep(forgotten.workerOn(nodes[0]), 1, 1)
	forgotten.edit(func(record *zkstate.StateRecord) { record.ID = "another" })

	must(t, c.leader.SetDrained(t.Context(), nodes[0].host, true))
	testenv.Eventually(t, "the damaged copy to hold it up", func() bool {
		handover := nodes[0].awaitRegistration().Progress.Handover
		return !handover.Done && strings.Contains(handover.Problem, named.Name)
	})
	corrupt(t, damaged) // and back, as its holder's repair would
	c.drain(nodes[0])
	k.expectCopies(nodes[1:], 2, named, checkpoint.Manifest, uncommitted)
	forgotten.expectCopies(nodes[1:], 2, orphan)

	later := k.keep(k.workerOn(nodes[1]), 1, 3)
	k.expectCopies(nodes[:1], 0, later)
	must(t, c.leader.SetDrained(t.Context(), nodes[0].host, false))
	testenv.Eventually(t, "the handover to be withdrawn", func() bool { return !nodes[0].awaitRegistration().Progress.Handover.Done })
}

func TestAHandoverPutsInTheSharedStoreWhatItLacks(t *testing.T) {
	c, store := newCluster(t), t.TempDir()
	n := c.startHosts(1, noRepair, config.Config{config.StateURL.Name: "file:" + store})[0]
	k := c.newState("words")
	worker := k.workerOn(n)
	f := k.keep(worker, 1, 1)
	k.commit(worker, 1, 1, 2, f)
	stored := filepath.Join(k.DirIn(store), f.Name)
	corrupt(t, stored)

	c.drain(n)
	must(t, vault.Verify(stored, f))
}
