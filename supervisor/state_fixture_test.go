package supervisor_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

var (
	eagerKeeping = config.Config{config.StateSweepInterval.Name: 0.1, config.StateRepairInterval.Name: 0.1}
	noRepair     = config.Config{config.StateRepairInterval.Name: 3600}
)

func onHost(number int) config.Config {
	return config.Config{config.LocalHostname.Name: fmt.Sprint("127.0.0.", number)}
}

// startHosts starts a supervisor on each of so many hosts.
func (c *cluster) startHosts(count int, overrides ...config.Config) []*node {
	var nodes []*node
	for i := range count {
		nodes = append(nodes, c.startNode(eagerKeeping, onHost(i+1), config.Merge(overrides...)))
	}
	for _, n := range nodes {
		n.awaitRegistration()
	}
	return nodes
}

// A kept is a topology's state, for which the test plays the workers.
type kept struct {
	*cluster
	vault.State
	// contents has the bytes of each file that was written.
	contents map[string][]byte
}

func (c *cluster) newState(name string) *kept {
	k := &kept{cluster: c, State: vault.State{Name: name}, contents: map[string][]byte{}}
	k.edit(func(record *zkstate.StateRecord) { k.ID = record.ID })
	return k
}

func (k *kept) edit(change func(*zkstate.StateRecord)) {
	k.t.Helper()
	must(k.t, k.leader.EditState(k.t.Context(), k.Name, func(record *zkstate.StateRecord) error {
		change(record)
		return nil
	}))
}

func (k *kept) workerOn(n *node) *vault.Client {
	k.t.Helper()
	spec := launch.Worker{
		WorkerID: launch.WorkerID{SupervisorID: n.awaitRegistration().ID},
		StateDir: n.path("state"), SharedState: config.StateURL.Get(n.conf), Node: n.conf,
	}
	client, err := vault.ForWorker(spec, k.State, k.state.StatePeers)
	must(k.t, err)
	k.t.Cleanup(client.Close)
	return client
}

func (k *kept) reader(conf config.Config) *vault.Remote {
	remote := vault.ForReader(conf, k.state.StatePeers)
	k.t.Cleanup(remote.Close)
	return remote
}

// largerThanOtherBodies is above the limit of the other routes.
const largerThanOtherBodies = 1<<20 + 12345

func (k *kept) write(worker *vault.Client, name string, size int) {
	k.t.Helper()
	k.contents[name] = make([]byte, size)
	_, _ = rand.Read(k.contents[name])
	must(k.t, os.WriteFile(filepath.Join(worker.Dir(), name), k.contents[name], 0o600))
}

// keep writes a small file of writer 1.
func (k *kept) keep(worker *vault.Client, run, serial int64) manifest.File {
	k.t.Helper()
	name := manifest.FileName(run, 1, serial)
	k.write(worker, name, 5000)
	f, err := worker.Keep(k.t.Context(), name)
	must(k.t, err)
	return f
}

// commit takes a checkpoint of files, before which the writer had finished all its serials below next.
func (k *kept) commit(worker *vault.Client, run, number, next int64, files ...manifest.File) manifest.Checkpoint {
	k.t.Helper()
	m := &manifest.Manifest{
		Version: manifest.Version, Run: run, Number: number, Files: files, Writers: map[int]manifest.Serials{1: {Next: next}},
	}
	f, err := vault.StoreManifest(k.t.Context(), worker, m)
	must(k.t, err)
	k.contents[f.Name], err = m.Encode()
	must(k.t, err)
	checkpoint := manifest.Checkpoint{Run: run, Number: number, Manifest: f}
	k.edit(func(record *zkstate.StateRecord) { record.Run, record.Committed = run, &checkpoint })
	return checkpoint
}

func (k *kept) pathOn(n *node, f manifest.File) string { return n.path("state", k.Name, k.ID, f.Name) }

func (k *kept) isWholeOn(n *node, f manifest.File) bool {
	data, err := os.ReadFile(k.pathOn(n, f))
	return err == nil && bytes.Equal(data, k.contents[f.Name])
}

func (k *kept) holders(nodes []*node, f manifest.File) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !k.isWholeOn(n, f) })
}

func (k *kept) awaitCopies(nodes []*node, count int, files ...manifest.File) {
	k.t.Helper()
	for _, f := range files {
		testenv.Eventually(k.t, fmt.Sprint(count, " whole copies of ", f.Name), func() bool { return len(k.holders(nodes, f)) == count })
	}
}

func (k *kept) expectCopies(nodes []*node, count int, files ...manifest.File) {
	k.t.Helper()
	for _, f := range files {
		if got := len(k.holders(nodes, f)); got != count {
			k.t.Errorf("%s has %d whole copies, want %d", f.Name, got, count)
		}
	}
}

// awaitSweeps returns once each node has made a whole sweep that began after the call.
func (c *cluster) awaitSweeps(nodes []*node) {
	c.t.Helper()
	bait := c.newState("bait" + rand.Text())
	bait.edit((*zkstate.StateRecord).Drop)
	// The first is taken by a pass that began after the call, and the second by a later one.
	for _, name := range []string{"first", "second"} {
		for _, n := range nodes {
			// A sweep may remove the empty folder at any moment, so the file arrives inside it.
			dir := c.t.TempDir()
			writeFile(c.t, filepath.Join(dir, name), "")
			must(c.t, os.MkdirAll(n.path("state", bait.Name), 0o700))
			must(c.t, os.Rename(dir, n.path("state", bait.Name, bait.ID)))
		}
		for _, n := range nodes {
			awaitRemoval(c.t, n.path("state", bait.Name, bait.ID))
		}
	}
}

// corrupt changes one byte, and not the size.
func corrupt(t *testing.T, path string) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	data[len(data)/2] ^= 1
	must(t, os.WriteFile(path, data, 0o600))
}
