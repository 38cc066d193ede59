//go:build linux

package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/test/cluster"
	"github.com/galestream/gale/test/probe/note"
)

// awaitFlow waits until numbers from now on have reached all three sinks of the steady topology, in this many
// processes, and some have been acked.
func (o *operator) awaitFlow(processes int) {
	o.Helper()
	skipped := len(o.notes())
	o.eventually("tuples to flow", func() bool {
		tasks, pids := set[int]{}, set[int]{}
		notes := o.notes()[skipped:]
		for _, n := range notes[max(0, len(notes)-30):] {
			tasks[n.Index], pids[n.PID] = true, true
		}
		return len(notes) >= 30 && len(tasks) == 3 && len(pids) == processes
	})
	before, _ := o.trees("steady")
	o.eventually("more acks", func() bool {
		acked, _ := o.trees("steady")
		before = min(before, acked) // a new spout counts from 0
		return acked > before
	})
}

func pidsOf(workers []cluster.Worker) (pids []int) {
	for _, worker := range workers {
		pids = append(pids, worker.PID)
	}
	slices.Sort(pids)
	return pids
}

func TestATopologyMakesDoWithFewSlotsAndThenSpreadsOut(t *testing.T) {
	o := startCluster(t, 1)
	o.mentions(o.succeeds(o.probe("steady", "-c", "topology.workers=3")), o.info("steady").SchedulerStatus, "slot")
	o.awaitFlow(1)

	_, err := o.AddSupervisor(t.Context(), 2)
	o.check(err)
	o.awaitFlow(3)
	o.equal("worker processes", len(o.workers()), 3)
	o.equal("scheduler's status", o.info("steady").SchedulerStatus, "")
}

func TestAKilledWorkerIsRestartedAndNoTupleIsLost(t *testing.T) {
	o := startCluster(t, 2, 1)
	// No tree can time out while the test runs, so only news of the lost worker can make one replay.
	o.succeeds(o.probe("steady", "-c", "topology.workers=3", "-c", "topology.message.timeout.secs=3600"))
	o.awaitFlow(3)
	spout := o.notes()[0].SenderPID
	before := o.workers()
	victim := before[slices.IndexFunc(before, func(w cluster.Worker) bool { return w.PID != spout })]

	// Freezing it first makes sure that tuples die with it.
	o.check(victim.Signal(syscall.SIGSTOP))
	highest := func() int {
		return slices.MaxFunc(o.notes(), func(a, b note.Note) int { return a.Number - b.Number }).Number
	}
	frozenAt := highest()
	o.eventually("tuples to be sent to the frozen worker", func() bool { return highest() > frozenAt+3 })
	o.check(victim.Signal(syscall.SIGKILL))
	o.awaitFlow(3)

	sent := highest()
	o.eventually("every number to reach every task", func() bool {
		reached := gather(o.notes(), func(n note.Note) (int, int) { return n.Number, n.Index })
		for number := range sent {
			if len(reached[number]) < 3 {
				return false
			}
		}
		return true
	})
	for _, worker := range o.workers() {
		o.equal("kept its process", slices.Contains(pidsOf(before), worker.PID), worker.Port != victim.Port)
	}
	o.equal("port of the error", o.awaitError("steady", "killed").Port, victim.Port)
}

func TestACrashingWorkerIsExplainedAndRestartedEverMoreSlowly(t *testing.T) {
	const starts = 7
	o := startCluster(t, 1)
	o.succeeds(o.probe("steady", "-c", `topology.environment={"PROBE_CRASH": "`+o.notesFile+`"}`))
	o.mentions(o.awaitError("steady", "last words").Text, "status 3", "noise 123456789")
	o.mentions(o.succeeds(o.storm("get-errors", "steady")), "status 3", "last words")

	o.eventually("several starts", func() bool { return len(o.notes()) >= starts })
	notes := o.notes()
	if pause := notes[starts-1].Time.Sub(notes[starts-2].Time); pause < time.Second {
		t.Errorf("start %d came only %v after the one before", starts, pause)
	}
	o.succeeds(o.storm("kill", "steady", "-w", "0"))
	o.awaitNoTrace()
}

func TestAWorkerThatPrintsOutlivesItsSupervisor(t *testing.T) {
	o := startCluster(t, 1)
	o.succeeds(o.probe("steady"))
	o.awaitFlow(1)
	before := pidsOf(o.workers())
	supervisor := o.Supervisors[0]

	o.check(supervisor.Stop(t.Context(), syscall.SIGKILL))
	o.awaitFlow(1)
	o.check(supervisor.Start())
	o.check(o.AwaitDaemons(t.Context()))
	o.awaitFlow(1)
	o.equal("worker processes", pidsOf(o.workers()), before)

	// Only a supervisor that has adopted the worker removes its files.
	o.succeeds(o.storm("kill", "steady"))
	o.awaitNoTrace()
	var logs strings.Builder
	o.WriteLogs(&logs)
	o.mentions(logs.String(), "to stdout", "to stderr")
}

func TestEachNodeGoesByItsOwnName(t *testing.T) {
	o := startCluster(t, 1, 1)
	// The submitter's own node settings must not reach the workers either.
	elsewhere := filepath.Join(o.Dir, "elsewhere")
	o.succeeds(o.probe("keys", "-c", "topology.workers=2", "-c", "storm.local.hostname=127.0.0.9", "-c", "storm.local.dir="+elsewhere))
	o.eventually("an error from each spout", func() bool { return len(o.info("keys").Errors["source"]) == 2 })

	listed, err := o.nimbus.Cluster(t.Context())
	o.check(err)
	o.equal("nimbus", listed.Nimbuses[0].Host, "127.0.0.2")
	slots := set[string]{}
	for _, node := range o.Supervisors {
		workers, err := node.Workers()
		o.check(err)
		address := network.Address(node.Host, workers[0].Port)
		slots[address] = true
		conn, err := network.Dial(t.Context(), address)
		o.check(err)
		o.check(conn.Close())
	}
	info := o.info("keys")
	assigned, reporting := set[string]{}, set[string]{}
	for _, executor := range info.Executors {
		assigned[network.Address(executor.Host, executor.Port)] = true
	}
	for _, reported := range info.Errors["source"] {
		reporting[network.Address(reported.Host, reported.Port)] = true
	}
	o.equal("assigned slots", assigned, slots)
	o.equal("slots in errors", reporting, slots)

	stored, err := os.ReadFile(filepath.Join(o.Nimbus.LocalDir, "nimbus", "stormdist", info.ID, "stormconf.ser"))
	o.check(err)
	conf, err := config.DecodeStored(stored)
	o.check(err)
	if conf[config.LocalHostname.Name] == o.Nimbus.Host || conf[config.LocalDir.Name] == o.Nimbus.LocalDir {
		t.Errorf("nimbus's own settings are in the topology's: %v", conf)
	}
	o.equal("files in the submitter's folder", o.list(elsewhere), []string{})
}
