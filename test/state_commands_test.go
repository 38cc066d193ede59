//go:build linux

package test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/thriftapi"
)

// tally is the command that submits testdata/tally under a name.
func (o *operator) tally(name string, args ...string) *exec.Cmd {
	o.Helper()
	return o.storm("jar", append([]string{o.build("test/testdata/tally"), "tally", name, "--orders", filepath.Join(o.Dir, "orders")}, args...)...)
}

// order has tally's spout go on to a number of rounds, with an amount for those that it has not yet emitted.
// So each key's total shows where every run began.
func (o *operator) order(rounds, amount int) {
	o.Helper()
	path := filepath.Join(o.Dir, "orders")
	o.check(os.WriteFile(path+".new", fmt.Appendln(nil, rounds, amount), 0o600))
	o.check(os.Rename(path+".new", path))
}

// awaitTally waits for a checkpoint after that many rounds, and checks the total of every key in it.
func (o *operator) awaitTally(name string, rounds int, want int64) {
	o.Helper()
	var found thriftapi.StateEntries
	o.eventually(fmt.Sprint("a checkpoint after round ", rounds), func() bool {
		found, _ = o.nimbus.StateEntries(o.Context(), name, thriftapi.StateQuery{}) // there may be none yet
		return len(found.Entries) > 0 && string(found.Entries[0].Value) == fmt.Sprint(rounds)
	})
	got, all := map[string]int64{}, map[string]int64{}
	for _, e := range found.Entries[1:] {
		var total struct{ Sum int64 }
		o.check(json.Unmarshal(e.Value, &total))
		got[string(e.Key)] += total.Sum
	}
	for key := range 10 {
		all[fmt.Sprintf(`["k%d"]`, key)] = want
	}
	o.equal("totals", got, all)
}

func (o *operator) killAndAwait(name string) {
	o.Helper()
	o.succeeds(o.storm("kill", name, "-w", "0"))
	o.awaitNoTrace()
}

// stateFolders lists those of the name "t" on all supervisors.
func (o *operator) stateFolders() (folders []string) {
	o.Helper()
	for _, node := range o.Supervisors {
		folders = append(folders, o.list(node.LocalDir, "supervisor", "state", "t")...)
	}
	return folders
}

func TestStateIsResumedUnlessTheSubmitSaysOtherwise(t *testing.T) {
	o := startCluster(t, 1, 1)
	o.order(5, 1)
	o.succeeds(o.tally("t", "-c", "topology.workers=2"))
	o.awaitTally("t", 5, 5)
	o.eventually("describe to show a checkpoint", func() bool {
		report := o.info("t").Executors[0].Stats[1].Checkpoints
		return report != nil && report.Last > 0
	})
	o.mentions(o.succeeds(o.storm("describe", "t")), "exactly once", "Last checkpoint: number")
	o.killAndAwait("t")
	o.mentions(o.succeeds(o.storm("state", "get", "t", "sum", "totals", "k3")), "1 entries", `["k3"]`, `{"Sum":5}`)

	o.order(6, 10)
	o.mentions(o.succeeds(o.tally("t")), "Resuming the state of t from checkpoint")
	o.awaitTally("t", 6, 15)
	o.killAndAwait("t")

	o.order(7, 100)
	o.mentions(o.fails(o.tally("t", "--edition", "second")), "other parameters", "--resume", "--fresh")
	o.mentions(o.fails(o.tally("t", "--tracked")), `state "totals" of "sum"`, "--drop-state")
	o.succeeds(o.tally("t", "--edition", "second", "--resume"))
	o.awaitTally("t", 7, 115)
	o.killAndAwait("t")

	o.check(o.zooKeeper.Delete("/storm/states/t", -1))
	o.order(8, 1000)
	o.mentions(o.fails(o.tally("t")), "ZooKeeper has forgotten it", "storm state restore t")
	o.succeeds(o.storm("state", "restore", "t"))
	o.succeeds(o.tally("t", "--resume"))
	o.awaitTally("t", 8, 1115)
	o.killAndAwait("t")

	o.succeeds(o.tally("t", "--fresh"))
	o.awaitTally("t", 8, 8000)
	o.killAndAwait("t")

	o.check(o.zooKeeper.Delete("/storm/states/t", -1))
	o.succeeds(o.tally("t", "--fresh"))
	if listed := o.succeeds(o.storm("state", "list")); strings.Contains(listed, "forgotten") {
		t.Errorf("--fresh left state behind:\n%s", listed)
	}
}

func TestAProgramWithItsOwnMainChoosesWhatBecomesOfState(t *testing.T) {
	const name = "100% é?#& {x}-1-2" // it is in folders' names, and in the supervisors' routes
	o := startCluster(t, 1, 1)
	submit := func(parameter, options string, flags ...string) *exec.Cmd {
		parameters := fmt.Sprintf(`{"Orders":%q,%s}`, filepath.Join(o.Dir, "orders"), parameter)
		return o.storm("jar", append(flags, o.build("test/testdata/tally"), "submit", name, parameters, options)...)
	}
	o.order(5, 1)
	o.succeeds(submit(`"Edition":"first"`, `{}`))
	o.awaitTally(name, 5, 5)
	o.killAndAwait(name)

	// A refusal shows that nimbus got both choices, and starts nothing.
	o.mentions(o.fails(submit(`"Edition":"second"`, `{"Fresh":true}`, "--resume")), "contradict")
	o.mentions(o.fails(submit(`"Edition":"second"`, `{"Resume":true}`, "--fresh")), "contradict")
	o.mentions(o.fails(submit(`"Tracked":true`, `{}`)), "--drop-state")
	o.order(6, 10)
	o.succeeds(submit(`"Edition":"second"`, `{"Resume":true}`))
	o.awaitTally(name, 6, 15)
	o.succeeds(submit(`"Tracked":true`, `{"Replace":true,"DropState":true}`))
	o.mentions(o.succeeds(o.storm("state", "list")), "No state.")
}

func TestStateOutlivesAMachineThatIsLostJustAfterACommitUnderTLS(t *testing.T) {
	u, certs := user{t}, t.TempDir()
	for _, command := range []string{"init", "node 127.0.0.2 --alias 127.0.0.3,127.0.0.4", "client viewer --read-only"} {
		u.succeeds(exec.Command(u.build("cmd/storm"), append([]string{"certs", "--dir", certs}, strings.Fields(command)...)...))
	}
	o := startConfigured(t, config.Config{
		config.TLSDir.Name: filepath.Join(certs, "nodes", "127.0.0.2"), config.StateRepairInterval.Name: 3600,
		config.ZooKeeperSessionTimeout.Name: shortTimeout.Milliseconds(), "storm.zookeeper.auth.payload": "gale:for-this-test-only",
	}, 1, 1)
	o.order(5, 1)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 5, 5)

	worker, node := o.workers()[0], o.supervisorOn(o.info("t").Executors[0].Host)
	o.crash(node)
	o.check(worker.Signal(syscall.SIGKILL))
	o.order(6, 10)
	o.awaitTally("t", 6, 15)

	asViewer := config.TLSDir.Name + "=" + filepath.Join(certs, "clients", "viewer")
	o.mentions(o.fails(o.storm("state", "get", "t", "-c", asViewer)), "needs an admin")
	o.eventually("a reader to be refused hot keys", func() bool {
		return strings.Contains(o.succeeds(o.storm("describe", "t", "--json", "-c", asViewer)), "needs an admin")
	})
	o.mentions(o.succeeds(o.storm("state", "list", "--json")), `"origin"`)
	if listed := o.succeeds(o.storm("state", "list", "--json", "-c", asViewer)); strings.Contains(listed, `"origin"`) {
		t.Errorf("a reader is shown the digest of the parameters:\n%s", listed)
	}
}

func TestAnOrdinarySpoutsTuplesCountOnceThoughOtherWorkersAreKilled(t *testing.T) {
	o := startCluster(t, 2, 1)
	o.order(1_000_000, 1)
	o.succeeds(o.tally("t", "--ordinary", "--relay", "-c", "topology.workers=3"))
	status := o.awaitCommitAfter("t", 0)
	executors := o.info("t").Executors
	spout := executors[slices.IndexFunc(executors, func(e thriftapi.Executor) bool { return e.Component == "source" })]
	for _, worker := range o.workers() {
		if worker.Port != spout.Port {
			o.check(worker.Signal(syscall.SIGKILL))
			status = o.awaitCommitAfter("t", status.Run)
		}
	}

	o.order(0, 1)
	var acked, failed int
	o.eventually("the spout to have no tuple left", func() bool {
		text, _ := os.ReadFile(filepath.Join(o.Dir, "orders.settled")) // it comes at the end
		_, err := fmt.Sscan(string(text), &acked, &failed)
		return err == nil
	})
	found, err := o.nimbus.StateEntries(o.Context(), "t", thriftapi.StateQuery{})
	o.check(err)
	o.equal("keys", len(found.Entries), 10)
	for _, e := range found.Entries {
		o.equal(string(e.Key), string(e.Value), fmt.Sprintf(`{"Sum":%d}`, acked/10))
	}
	if failed == 0 {
		t.Error("the kills found no tuple in flight")
	}
}

func TestNoTopologyStartsEmptyBeforeASupervisorCanSayWhatItHolds(t *testing.T) {
	o := startCluster(t)
	o.mentions(o.fails(o.tally("t")), "no supervisor is running", "--fresh")
	o.succeeds(o.tally("t", "--fresh"))
}

func TestStateOutlivesARescaleAReplaceAndItsRollback(t *testing.T) {
	o := startConfigured(t, config.Config{config.ShutdownGrace.Name: 1}, 1, 1)
	o.order(5, 1)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 5, 5)

	before := o.placement("t")
	o.succeeds(o.storm("rebalance", "t", "-n", "2", "-e", "sum=5"))
	o.awaitRebalance("ACTIVE", before)
	o.expectSize(2, 6, 6)
	o.order(6, 10)
	o.awaitTally("t", 6, 15)

	o.mentions(o.fails(o.tally("t", "--replace", "--fresh", "--broken")), "rolled back", "no such table")
	o.order(7, 100)
	o.awaitTally("t", 7, 115)

	o.succeeds(o.tally("t", "--replace", "--wide", "--relay"))
	o.order(8, 1000)
	o.awaitTally("t", 8, 1115)

	before = o.placement("t")
	o.mentions(o.fails(o.tally("t", "--replace")), "Count is gone")
	o.mentions(o.fails(o.tally("t", "--replace", "--tracked")), "--drop-state")
	o.expectUndisturbed("t", before)
	o.succeeds(o.tally("t", "--replace", "--tracked", "--drop-state"))
	o.mentions(o.succeeds(o.storm("state", "list")), "No state.")
}

func TestATrialLastsWhileAnUpgradeGetsOnAndNoLonger(t *testing.T) {
	o := startConfigured(t, config.Config{config.ShutdownGrace.Name: 1, config.TaskLaunchTimeout.Name: 5}, 1, 1)
	o.order(5, 1)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 5, 5)

	o.mentions(o.fails(o.tally("t", "--replace", "--wide", "--upgrade", "1h")), "rolled back", "made no progress")
	o.order(6, 10)
	o.awaitTally("t", 6, 15)

	o.succeeds(o.tally("t", "--replace", "--wide", "--upgrade", "700ms")) // for each of ten keys
	o.order(7, 100)
	o.awaitTally("t", 7, 130)
}

func TestAKillDuringATrialLeavesTheStateAsItWas(t *testing.T) {
	o := startConfigured(t, config.Config{config.ShutdownGrace.Name: 600}, 1, 1) // so a failure to start does not end the trial
	o.order(5, 1)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 5, 5)

	replace := testenv.StartCommand(t, o.tally("t", "--replace", "--fresh", "--broken"))
	o.awaitError("t", "no such table")
	o.killAndAwait("t")
	replace.Expect(1, "killed while it was being replaced")
	o.order(6, 10)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 6, 15)
}

func TestStateIsSavedExportedDroppedAndRestored(t *testing.T) {
	o := startCluster(t, 1, 1)
	folder := filepath.Join(o.Dir, "exported")
	o.order(5, 1)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 5, 5)
	o.succeeds(o.storm("state", "save", "t", "five"))
	o.order(6, 10)
	o.awaitTally("t", 6, 15)
	o.succeeds(o.storm("state", "export", "t", folder))
	o.mentions(o.fails(o.storm("state", "restore", "t", "five")), "is using it")
	o.mentions(o.fails(o.storm("state", "drop", "t")), "is using it")
	o.killAndAwait("t")

	o.succeeds(o.storm("state", "restore", "t", "five"))
	o.order(7, 100)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 7, 205)
	o.killAndAwait("t")
	o.mentions(o.succeeds(o.storm("state", "get", "t", "sum", "totals", "k3", "--savepoint", "five")), `{"Sum":5}`)
	var states []thriftapi.StateSummary
	o.check(json.Unmarshal([]byte(o.succeeds(o.storm("state", "list", "--json"))), &states))
	o.equal("states and savepoints", []int{len(states), len(states[0].Savepoints)}, []int{1, 1})

	o.equal("copies of the state", len(o.stateFolders()), 2)
	o.succeeds(o.storm("state", "drop", "t"))
	o.eventually("the files to go", func() bool { return len(o.stateFolders()) == 0 })
	o.mentions(o.fails(o.storm("state", "get", "t")), "no committed checkpoint")

	o.succeeds(o.storm("state", "restore", "other", "--from", folder))
	o.succeeds(o.tally("other"))
	o.awaitTally("other", 7, 115)
}
