package supervisor_test

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

func (k *kept) pin(name string, checkpoint manifest.Checkpoint) {
	k.edit(func(record *zkstate.StateRecord) {
		record.Savepoints = map[string]manifest.Checkpoint{name: checkpoint}
	})
}

func TestTheSweepDeletesOnlyWhatNoCheckpointNeeds(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(2, noRepair)
	k := c.newState("words")
	worker := k.workerOn(nodes[0])
	saved, old, live := k.keep(worker, 1, 1), k.keep(worker, 1, 2), k.keep(worker, 1, 3)
	savepoint := k.commit(worker, 1, 1, 2, saved)
	k.pin("monday", savepoint)
	superseded := k.commit(worker, 1, 2, 4, old, live)
	merged, unfinished, nextRuns := k.keep(worker, 2, 1), k.keep(worker, 2, 2), k.keep(worker, 3, 1)
	latest := k.commit(worker, 2, 3, 2, live)
	abandoned, arriving := manifest.File{Name: vault.ArrivingPrefix + "1"}, manifest.File{Name: vault.ArrivingPrefix + "2"}
	writeFile(t, k.pathOn(nodes[1], arriving), "")
	writeFile(t, k.pathOn(nodes[1], abandoned), "")
	must(t, os.Chtimes(k.pathOn(nodes[1], abandoned), time.Time{}, time.Now().Add(-time.Hour)))

	c.awaitSweeps(nodes)
	k.expectCopies(nodes, 0, old, superseded.Manifest, merged, abandoned)
	k.expectCopies(nodes, 2, saved, savepoint.Manifest, live, latest.Manifest, unfinished, nextRuns)
	k.expectCopies(nodes, 1, arriving)

	k.edit(func(record *zkstate.StateRecord) { record.Savepoints = nil })
	k.awaitCopies(nodes, 0, saved, savepoint.Manifest)
}

func TestTheSweepNeedsNoLaterCheckpoint(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(2, noRepair)
	k := c.newState("words")
	worker := k.workerOn(nodes[0])
	saved, later := k.keep(worker, 1, 1), k.keep(worker, 2, 1)
	savepoint := k.commit(worker, 1, 1, 2, saved)
	k.pin("monday", savepoint)
	last := k.commit(worker, 2, 2, 2, later)

	t.Log("runs fail before they commit")
	failed, current := k.keep(worker, 3, 1), k.keep(worker, 4, 1)
	k.edit(func(record *zkstate.StateRecord) { record.Run = 4 })
	c.awaitSweeps(nodes)
	k.expectCopies(nodes, 0, failed)
	k.expectCopies(nodes, 2, current, later, last.Manifest)

	t.Log("the last checkpoint is given up")
	k.edit(func(record *zkstate.StateRecord) { record.StartFrom(nil) })
	c.awaitSweeps(nodes)
	k.expectCopies(nodes, 0, current, later, last.Manifest)
	k.expectCopies(nodes, 2, saved, savepoint.Manifest)

	t.Log("the savepoint is dropped")
	k.edit(func(record *zkstate.StateRecord) { record.Savepoints = nil })
	k.awaitCopies(nodes, 0, saved, savepoint.Manifest)
}

func TestTheSweepDeletesADroppedStateAndNeverAForgottenOne(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(2, noRepair)
	dropped := c.newState("words")
	worker := dropped.workerOn(nodes[0])
	dropped.commit(worker, 1, 1, 2, dropped.keep(worker, 1, 1))
	forgotten := map[*kept]manifest.File{}
	for _, name := range []string{"words", "without a znode"} {
		k := &kept{cluster: c, State: vault.State{Name: name, ID: "forgotten"}, contents: map[string][]byte{}}
		forgotten[k] = k.keep(k.workerOn(nodes[0]), 1, 1)
	}

	nodes[1].stop(syscall.SIGTERM)
	dropped.edit((*zkstate.StateRecord).Drop)
	nodes[1].start()
	nodes[1].awaitRegistration()
	next := c.newState("words")
	worker = next.workerOn(nodes[0])
	f := next.keep(worker, 2, 1)
	next.commit(worker, 2, 1, 2, f)

	for _, n := range nodes {
		awaitRemoval(t, n.path("state", dropped.Name, dropped.ID))
	}
	c.awaitSweeps(nodes)
	next.expectCopies(nodes, 2, f)
	for k, f := range forgotten {
		k.expectCopies(nodes, 2, f)
	}
}

func TestAManifestThatCannotBeReadProtectsAllThatItCouldName(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(2, noRepair)
	k := c.newState("words")
	worker := k.workerOn(nodes[0])
	saved := k.keep(worker, 1, 1)
	k.pin("lost", manifest.Checkpoint{Run: 1, Number: 1, Manifest: manifest.File{Name: manifest.Name(1, 1), Size: 1, SHA256: "00"}})
	later := k.keep(worker, 2, 1)
	k.commit(worker, 2, 2, 2)
	unknown := k.keep(worker, 3, 1)
	k.edit(func(record *zkstate.StateRecord) { record.Run = 4 })

	c.awaitSweeps(nodes)
	k.expectCopies(nodes, 2, saved, unknown)
	k.expectCopies(nodes, 0, later)
}

func TestTheStateOfAKilledTopologyGetsBackItsSecondCopy(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(1)
	k := c.newState("words")
	worker := k.workerOn(nodes[0])
	saved, live := k.keep(worker, 1, 1), k.keep(worker, 1, 2)
	savepoint := k.commit(worker, 1, 1, 2, saved)
	k.pin("monday", savepoint)
	files := []manifest.File{saved, savepoint.Manifest, live, k.commit(worker, 1, 2, 3, live).Manifest}

	t.Log("a second host comes")
	nodes = append(nodes, c.startNode(eagerKeeping, onHost(2)))
	k.awaitCopies(nodes, 2, files...)

	t.Log("a disk is wiped")
	must(t, os.Rename(nodes[0].path("state"), nodes[0].path("wiped")))
	k.awaitCopies(nodes, 2, files...)

	t.Log("copies are damaged")
	corrupt(t, k.pathOn(nodes[0], saved))
	corrupt(t, k.pathOn(nodes[1], savepoint.Manifest))
	must(t, os.Truncate(k.pathOn(nodes[1], live), 10))
	k.awaitCopies(nodes, 2, files...)

	t.Log("a host goes")
	nodes = append(nodes, c.startNode(eagerKeeping, onHost(3)))
	nodes[0].stop(syscall.SIGKILL)
	k.awaitCopies(nodes[1:], 2, files...)
}

func TestSurplusCopiesGoUnlessAWorkerMayUseThem(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(4)
	k := c.newState("words")
	peers, err := c.state.StatePeers(t.Context())
	must(t, err)
	ranked := vault.Ranked(peers, k.Name)
	rank := func(n *node) int {
		return slices.IndexFunc(ranked, func(p vault.Peer) bool { return p.Host == n.host })
	}
	slices.SortFunc(nodes, func(a, b *node) int { return rank(a) - rank(b) })
	running := c.newTopology("words-1-1").assign(nodes[3], 0)
	running.awaitLife(1)

	worker := k.workerOn(nodes[3])
	f := k.keep(worker, 1, 1)
	for _, n := range nodes {
		must(t, k.workerOn(n).Fetch(t.Context(), f))
	}
	k.commit(worker, 1, 1, 2, f)
	awaitRemoval(t, k.pathOn(nodes[2], f))
	c.awaitSweeps(nodes) // in which time as many repairs have begun
	k.expectCopies(nodes, 3, f)

	running.kill()
	awaitRemoval(t, k.pathOn(nodes[3], f))
	k.expectCopies(nodes[:2], 2, f)
}
