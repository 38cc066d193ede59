//go:build linux

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/test/internal/note"
)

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

func TestAKilledOrFrozenWorkerIsRestartedInPlaceAndNoTupleIsLost(t *testing.T) {
	for name, fault := range map[string]struct {
		signal        syscall.Signal
		workerTimeout time.Duration
		explanation   string
	}{
		"killed": {syscall.SIGKILL, time.Hour, "killed by SIGKILL"},
		"frozen": {syscall.SIGSTOP, shortTimeout, "no heartbeat"},
	} {
		t.Run(name, func(t *testing.T) {
			o := startConfigured(t, config.Config{config.WorkerTimeout.Name: fault.workerTimeout.Seconds(), config.ShutdownGrace.Name: 0.1}, 2, 2)
			// No tree can time out while the test runs, so only news of the lost worker can make one replay.
			o.succeeds(o.probe("steady", "-c", "topology.workers=3", "-c", "topology.message.timeout.secs=3600"))
			o.awaitFlow(3)
			spout, before, assigned := o.notes()[0].SenderPID, o.workers(), o.assignment("steady")
			victim := before[slices.IndexFunc(before, func(w cluster.Worker) bool { return w.PID != spout })]

			// Freezing it first makes sure that tuples die with it.
			o.check(victim.Signal(syscall.SIGSTOP))
			o.eventually("the frozen worker to fall behind", func() bool {
				notes := o.notes()
				return highest(notes) > highest(slices.DeleteFunc(notes, func(n note.Note) bool { return n.PID != victim.PID }))+1
			})
			o.check(victim.Signal(fault.signal))
			o.awaitFlow(3)

			o.awaitEveryNumber()
			o.eventually("the spout to report what failed", func() bool { _, failed := o.trees("steady"); return failed > 0 })
			for _, worker := range o.workers() {
				o.equal("kept its process", slices.Contains(pidsOf(before), worker.PID), worker.Port != victim.Port)
			}
			o.equal("assignment", o.assignment("steady"), assigned)
			o.equal("port of the error", o.awaitError("steady", fault.explanation).Port, victim.Port)
		})
	}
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
	o.mentions(o.logs(), "to stdout", "to stderr")
}

func TestARestartedSupervisorAdoptsOneWorkerAndClearsAwayAnother(t *testing.T) {
	o := startConfigured(t, config.Config{config.ShutdownGrace.Name: 0.1}, 2)
	supervisor := o.Supervisors[0]
	o.succeeds(o.probe("groupings", "--each", "0"))
	o.awaitHeartbeats("groupings", beatInterval)
	unwanted := o.workers()[0]
	o.succeeds(o.probe("steady"))
	o.awaitFlow(1)
	wanted := slices.DeleteFunc(pidsOf(o.workers()), func(pid int) bool { return pid == unwanted.PID })

	o.check(supervisor.Stop(t.Context(), syscall.SIGKILL))
	o.check(unwanted.Signal(syscall.SIGSTOP)) // or it would leave by itself
	o.succeeds(o.storm("kill", "groupings", "-w", "0"))
	o.check(supervisor.Start())
	o.eventually("the unwanted worker and its files to go", func() bool {
		return len(o.list(supervisor.LocalDir, "supervisor", "workers")) == 1 &&
			!strings.Contains(strings.Join(o.traces(), "\n"), unwanted.TopologyID)
	})
	o.awaitFlow(1)
	o.equal("worker processes", pidsOf(o.workers()), wanted)
	o.equal("topologies with heartbeats", o.znodes("workerbeats"), []string{o.info("steady").ID})
	o.equal("errors", o.errorTexts("steady"), []string{})
	o.equal("errors of the killed topology", o.znodes("errors", unwanted.TopologyID), []string{})
}

func TestASecondSupervisorOnAFolderIsRefusedAndDisturbsNothing(t *testing.T) {
	o := startCluster(t, 1)
	o.succeeds(o.probe("steady"))
	o.awaitFlow(1)
	before, folder := o.placement("steady"), o.Supervisors[0].LocalDir

	second := o.storm("supervisor", "-c", config.LocalDir.Name+"="+folder, "-c", config.LogDir.Name+"="+o.Dir, "-c", "logviewer.port=0",
		"-c", fmt.Sprintf("%s=[%d]", config.SlotPorts.Name, testenv.FreePort(t)))
	o.mentions(o.fails(second), "another supervisor is using "+folder, config.LocalDir.Name)
	o.awaitFlow(1)
	o.equal("placement", o.placement("steady"), before)
	o.equal("supervisors", o.znodes("supervisors"), []string{before.Assignment.Workers[0].SupervisorID})
}

func TestAKillWaitsForCleanupAndNamesWhatOutlastsTheGrace(t *testing.T) {
	const grace = 5 * time.Second
	o := startConfigured(t, config.Config{config.ShutdownGrace.Name: grace.Seconds()}, 1)
	o.succeeds(o.probe("lingering"))
	steps := func() map[string]set[string] {
		return gather(o.notes(), func(n note.Note) (string, string) { return n.Key, n.Who })
	}
	o.eventually("the bolts to start", func() bool { return len(steps()["prepared"]) == 3 && len(steps()["executing"]) == 1 })

	asked := time.Now()
	o.succeeds(o.storm("kill", "lingering", "-w", "0"))
	o.eventually("the worker to end", func() bool { return len(o.workers()) == 0 })
	if took := time.Since(asked); took < grace*8/10 {
		t.Errorf("with a grace of %v, the worker ended after %v", grace, took)
	}
	o.equal("bolts that cleaned up", steps()["cleaned"], set[string]{"buffering": true})
	o.mentions(o.logs(), "blocked-in-cleanup (task 1), stuck-in-execute (task 4) did not return", config.ShutdownGrace.Name)
}

func TestEachNodeGoesByItsOwnName(t *testing.T) {
	o := startCluster(t, 1, 1)
	// The submitter's own node settings must not reach the workers either.
	elsewhere := filepath.Join(o.Dir, "elsewhere")
	o.succeeds(o.probe("keys", "-c", "topology.workers=2", "-c", "storm.local.hostname=127.0.0.9", "-c", "storm.local.dir="+elsewhere))
	o.eventually("an error from each spout", func() bool {
		reports := o.info("keys").Errors["source"]
		return len(reports) == 1 && reports[0].Count == 2
	})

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
	assigned := set[string]{}
	for _, executor := range info.Executors {
		assigned[network.Address(executor.Host, executor.Port)] = true
	}
	o.equal("assigned slots", assigned, slots)
	reported := info.Errors["source"][0]
	o.equal("the error names one of the slots", slots[network.Address(reported.Host, reported.Port)], true)

	stored, err := os.ReadFile(filepath.Join(o.Nimbus.LocalDir, "nimbus", "stormdist", info.ID, "stormconf.ser"))
	o.check(err)
	conf, err := config.DecodeStored(stored)
	o.check(err)
	if conf[config.LocalHostname.Name] == o.Nimbus.Host || conf[config.LocalDir.Name] == o.Nimbus.LocalDir {
		t.Errorf("nimbus's own settings are in the topology's: %v", conf)
	}
	o.equal("files in the submitter's folder", o.list(elsewhere), []string{})
}
