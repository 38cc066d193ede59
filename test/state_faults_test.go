//go:build linux

package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

func TestAFullDiskStopsCommitsAndSaysSoUntilThereIsRoom(t *testing.T) {
	o := startCluster(t, 1)
	o.order(5, 1)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 5, 5)
	// A limit on files' size stands in for a full disk, which only root could make: writes fail in the middle of a file.
	limitFiles := func(bytes uint64) {
		o.check(unix.Prlimit(pidsOf(o.workers())[0], unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}

	limitFiles(100)
	o.order(6, 10)
	var described string
	o.eventually("describe to give the cause", func() bool {
		output, _ := o.storm("describe", "t").CombinedOutput()
		described = string(output)
		return strings.Contains(described, syscall.EFBIG.Error())
	})
	o.mentions(described, "has been open for")
	o.awaitTally("t", 5, 5)

	limitFiles(unix.RLIM_INFINITY)
	o.awaitTally("t", 6, 15)
	o.eventually("the problem to go", func() bool {
		return !strings.Contains(strings.Join(o.checkpoints("t").Problems, ""), syscall.EFBIG.Error())
	})
	o.equal("rollbacks", o.checkpoints("t").Rollbacks, int64(0))
}

func TestForgottenStateIsNoticedWhileItsHoldersAreDown(t *testing.T) {
	o := startConfigured(t, config.Config{config.StateSweepInterval.Name: 0.1, config.ZooKeeperSessionTimeout.Name: shortTimeout.Milliseconds()}, 1, 1, 1)
	o.order(5, 1)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 5, 5)
	o.killAndAwait("t")
	var holders []*cluster.Node
	for _, node := range o.Supervisors {
		o.eventually("each supervisor to know of the state", func() bool {
			return slices.Contains(o.list(node.LocalDir, "supervisor", "state"), ".known.json")
		})
		if len(o.list(node.LocalDir, "supervisor", "state", "t")) > 0 {
			holders = append(holders, node)
		}
	}
	o.equal("holders", len(holders), 2)

	restart := o.crash(holders...)
	o.check(o.zooKeeper.Delete("/storm/states/t", -1))
	o.eventually("their sessions to end", func() bool { return len(o.znodes("supervisors")) == 1 })
	o.mentions(o.fails(o.tally("t")), "ZooKeeper has forgotten it")
	o.mentions(o.fails(o.storm("state", "restore", "t")), "start the others")

	restart()
	o.check(o.AwaitDaemons(o.Context()))
	o.succeeds(o.storm("state", "restore", "t"))
	o.order(6, 10)
	o.succeeds(o.tally("t", "--resume"))
	o.awaitTally("t", 6, 15)
}

func TestNoTopologyStartsEmptyWhileASupervisorIsSilent(t *testing.T) {
	o := startConfigured(t, config.Config{config.ZooKeeperSessionTimeout.Name: 40_000}, 1)
	o.build("test/testdata/tally") // before the session begins to run out
	o.crash(o.Supervisors[0])
	o.mentions(o.fails(o.tally("t")), "cannot tell whether t has state", o.Supervisors[0].Host)
}

func TestAFreshReplaceDeletesForgottenState(t *testing.T) {
	o := startConfigured(t, config.Config{config.StateSweepInterval.Name: 0.1}, 1)
	o.order(5, 1)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 5, 5)
	o.killAndAwait("t")
	forgotten := o.stateFolders()[0]
	o.check(o.zooKeeper.Delete("/storm/states/t", -1))

	o.succeeds(o.tally("t", "--tracked"))
	o.order(6, 10)
	o.succeeds(o.tally("t", "--replace", "--fresh"))
	o.awaitTally("t", 6, 60)
	o.eventually("the forgotten state to go", func() bool { return !slices.Contains(o.stateFolders(), forgotten) })
	if listed := o.succeeds(o.storm("state", "list")); strings.Contains(listed, "forgotten") {
		t.Errorf("--fresh left state behind:\n%s", listed)
	}
}

func TestTheStateCommandsWorkOnASharedStore(t *testing.T) {
	store := t.TempDir()
	o := startConfigured(t, config.Config{config.StateURL.Name: "file://" + store, config.StateRepairInterval.Name: 0.2}, 1, 1)
	folder := filepath.Join(o.Dir, "exported")
	o.order(5, 1)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 5, 5)
	o.succeeds(o.storm("state", "save", "t", "five"))
	o.order(6, 10)
	o.awaitTally("t", 6, 15)
	o.killAndAwait("t")
	for _, node := range o.Supervisors { // so that only the store has the files
		o.check(os.MkdirAll(filepath.Join(node.LocalDir, "supervisor", "state"), 0o700))
		o.check(os.Rename(filepath.Join(node.LocalDir, "supervisor", "state"), filepath.Join(node.LocalDir, "wiped")))
	}

	o.mentions(o.succeeds(o.storm("state", "list")), "last checkpoint", "savepoint five")
	o.mentions(o.succeeds(o.storm("state", "get", "t", "sum", "totals", "k3")), `{"Sum":15}`)
	o.succeeds(o.storm("state", "export", "t", folder))
	o.succeeds(o.storm("state", "restore", "t", "five"))
	o.mentions(o.succeeds(o.storm("state", "get", "t", "sum", "totals", "k3")), `{"Sum":5}`)
	o.succeeds(o.storm("state", "drop", "t"))
	o.eventually("the store to be emptied", func() bool { return len(o.list(store, "t")) == 0 })

	o.succeeds(o.storm("state", "restore", "other", "--from", folder))
	o.equal("states in the store", len(o.list(store, "other")), 1)
	o.check(o.zooKeeper.Delete("/storm/states/other", -1))
	o.mentions(o.fails(o.tally("other")), "ZooKeeper has forgotten it")
	o.succeeds(o.storm("state", "restore", "other"))
	o.order(7, 100)
	o.succeeds(o.tally("other", "--resume"))
	o.awaitTally("other", 7, 115)

	// The store is now as another cluster would find it.
	mark := `{"version":1,"token":"THEIRS","host":"production-1"}`
	o.check(vault.WriteFile(filepath.Join(store, ".owner.json"), strings.NewReader(mark)))
	o.check(vault.WriteFile(filepath.Join(store, "theirs", "id", "1-1-1.tables"), strings.NewReader("x")))
	o.mentions(o.fails(o.tally("theirs")), "belongs to another cluster", "production-1")
	o.mentions(o.fails(o.storm("state", "drop", "theirs")), "there is none")
}

func TestALineageLastsUntilAFreshStartOrARestore(t *testing.T) {
	o := startCluster(t, 1)
	client, err := zkstate.Connect(o.Context(), o.Config, testenv.Logger(t))
	o.check(err)
	defer client.Close()
	var last string
	expect := func(step string, isNew, fresh bool) {
		t.Helper()
		o.check(client.Sync(o.Context()))
		record, err := client.ReadState(o.Context(), "t")
		o.check(err)
		o.equal("whether the lineage is new, and fresh, after "+step, []bool{record.Lineage != last, record.Fresh}, []bool{isNew, fresh})
		last = record.Lineage
	}
	o.order(5, 1)
	o.succeeds(o.tally("t", "--fresh"))
	expect("--fresh under a new name", true, true)
	o.awaitTally("t", 5, 5)
	o.succeeds(o.storm("state", "save", "t", "five"))
	o.killAndAwait("t")
	o.succeeds(o.tally("t"))
	expect("a kill and a submit", false, true)
	o.killAndAwait("t")
	o.succeeds(o.storm("state", "restore", "t", "five"))
	expect("a restore", true, false)
	o.succeeds(o.tally("t", "--tracked", "--drop-state"))
	expect("a tracked topology", true, false)
	o.succeeds(o.tally("t", "--replace", "--fresh"))
	expect("a fresh replace of that", true, true)
}
