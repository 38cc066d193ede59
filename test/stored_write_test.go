//go:build linux

package test

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/thriftapi"
)

// TestWriteThisReleasesCluster is part of make samples. It leaves a topology without Go code running, and kills one
// with state at an awkward moment: its windows are open, a bolt's tuples are failing, and its sinks cannot write.
func TestWriteThisReleasesCluster(t *testing.T) {
	sample := testenv.SampleToWrite()
	if sample == "" {
		t.Skip("make samples runs this")
	}
	o := startCluster(t, 3)
	o.Supervisors[0].Env = []string{o.storedRoot()}
	o.check(o.Supervisors[0].Restart(t.Context(), syscall.SIGTERM))
	o.check(o.AwaitDaemons(t.Context()))
	o.putBlob("create", "greeting", "fair winds")
	o.succeeds(o.storm("flux", "testdata/stored/words.yaml"))

	folder := newStoredShop(o.user, filepath.Join(o.Dir, "ledger"))
	folder.sell(0, savedSales)
	o.submitStored("ledger", "-c", "topology.workers=2")
	o.awaitSales(savedSales, 0)
	o.succeeds(o.storm("state", "save", "ledger", "early"))
	o.succeeds(o.storm("state", "export", "ledger", filepath.Join(sample, "exported"), "--savepoint", "early"))

	o.check(os.Rename(folder.path("out"), folder.path("written")))
	folder.appendTo("out", "a file is in the folder's way")
	folder.appendTo("down", "")
	folder.sell(savedSales, checkpointedSales)
	o.awaitSales(checkpointedSales, 2)
	code := filepath.Join(o.Nimbus.LocalDir, "nimbus", "stormdist", o.info("ledger").ID, "stormcode.ser")
	o.copyFile(code, filepath.Join(sample, "records", "stormcode.ser"))
	o.succeeds(o.storm("kill", "ledger", "-w", "0"))
	o.eventually("only the state of the ledger to be left", func() bool {
		return !strings.Contains(strings.Join(o.traces(), " "), "ledger")
	})
	o.eventually("the supervisor to note the state", func() bool {
		known, _ := os.ReadFile(filepath.Join(o.Supervisors[0].LocalDir, "supervisor", "state", ".known.json"))
		return strings.Contains(string(known), "ledger")
	})
	o.awaitAcks("words", 1)
	o.expectEveryKindOfState()

	for _, node := range o.Nodes() {
		o.check(node.Stop(t.Context(), syscall.SIGTERM))
	}
	o.copyZnodes("/storm", filepath.Join(sample, "cluster", "znodes"))
	for _, kept := range []string{"nimbus/stormdist", "nimbus/blobs"} {
		o.check(os.CopyFS(filepath.Join(sample, "cluster", kept), os.DirFS(filepath.Join(o.Nimbus.LocalDir, kept))))
	}
	supervisor := filepath.Join(o.Supervisors[0].LocalDir, "supervisor")
	o.check(os.CopyFS(filepath.Join(sample, "cluster", "supervisor", "state"), os.DirFS(filepath.Join(supervisor, "state"))))
	o.copyFile(filepath.Join(supervisor, "identity.json"), filepath.Join(sample, "cluster", "supervisor", "identity.json"))
	o.check(os.CopyFS(filepath.Join(sample, "out"), os.DirFS(folder.path("written"))))
}

// awaitSales waits for a checkpoint that covers that many sales, and in which that many sinks have undelivered rows.
func (o *operator) awaitSales(sales, behindSinks int) {
	o.Helper()
	o.eventually("a checkpoint of the sales", func() bool {
		checkpoint, isRight := o.hasRunningTotal("ledger", "", sales)
		return isRight && len(checkpoint.Undelivered) == behindSinks
	})
}

// expectEveryKindOfState keeps a sample from passing its test only because it has nothing in it.
func (o *operator) expectEveryKindOfState() {
	o.Helper()
	found, err := o.nimbus.StateEntries(o.Context(), "ledger", thriftapi.StateQuery{Limit: thriftapi.MaxStateEntries})
	o.check(err)
	var states []string
	for _, entry := range found.Entries {
		states = append(states, entry.Component+"/"+entry.State+" ")
	}
	o.mentions(strings.Join(slices.Compact(states), ""),
		"process/total ", "process/expiring ", "process/items ", "process/by-time ", "process/quiet ", "process/distant ", "retried/overall ",
		".totals ", ".strips ", ".panes ", ".queues ", ".ended ", ".sessions ", ".counts ", ".records ", ".ends ",
		"join/", "collect/", "interval/left ", "interval/right ", "trailing/trail ", "distinct/forget ", "lookup/rows ", "sales/file.positions ")
	o.mentions(o.succeeds(o.storm("state", "list", "ledger")), "early")
	o.equal("the sinks with undelivered rows", len(found.Checkpoint.Undelivered), 2)

	dir := filepath.Join(o.Supervisors[0].LocalDir, "supervisor", "state", "ledger")
	data, err := os.ReadFile(filepath.Join(dir, o.list(dir)[0], found.Checkpoint.Manifest.Name))
	o.check(err)
	last, err := manifest.Decode(data)
	o.check(err)
	if len(last.Components["retried"].Tables["__retries"]) == 0 {
		o.Error("no tuple awaits a retry")
	}
}

func (u user) copyFile(from, to string) {
	u.Helper()
	data, err := os.ReadFile(from)
	u.check(errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o750)))
	u.check(os.WriteFile(to, data, 0o600))
}

// copyZnodes writes a file for each lasting znode that has data. Those with children are folders.
func (o *operator) copyZnodes(znode, to string) {
	o.Helper()
	children, _, err := o.zooKeeper.Children(znode)
	o.check(err)
	for _, child := range children {
		o.copyZnodes(path.Join(znode, child), filepath.Join(to, child))
	}
	data, stat, err := o.zooKeeper.Get(znode)
	o.check(err)
	if len(children) == 0 && len(data) > 0 && stat.EphemeralOwner == 0 {
		o.check(os.MkdirAll(filepath.Dir(to), 0o750))
		o.check(os.WriteFile(to, data, 0o600))
	}
}
