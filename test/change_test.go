//go:build linux

package test

import (
	"fmt"
	"os/exec"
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
	"github.com/galestream/gale/zkstate"
)

// editions is the command that submits testdata/editions under a name. None of its tuples can time out.
func (o *operator) editions(name string, args ...string) *exec.Cmd {
	o.Helper()
	return o.storm("jar", append([]string{
		o.build("test/testdata/editions"), "editions", name, "--notes", o.notesFile, "-c", "topology.message.timeout.secs=3600",
	}, args...)...)
}

func (o *operator) ackNotes() []note.Note {
	return slices.DeleteFunc(o.notes(), func(n note.Note) bool { return n.Who != "acked" })
}

// awaitEdition waits for more acks than can be pending to reach a spout of that edition. It needs no daemon.
func (o *operator) awaitEdition(edition string) {
	o.Helper()
	skipped := len(o.ackNotes())
	o.eventually("acks of the edition "+edition, func() bool {
		return len(slices.DeleteFunc(o.ackNotes()[skipped:], func(n note.Note) bool { return n.Key != edition })) > 10
	})
}

// awaitRebalance waits until the topology "t" has that status and as many processes as workers, none of them from before.
func (o *operator) awaitRebalance(status string, before placement) {
	o.Helper()
	o.eventually("the rebalance to end", func() bool {
		now := o.placement("t")
		return o.info("t").Status == status && len(now.PIDs) == len(now.Assignment.Workers) &&
			!slices.ContainsFunc(now.PIDs, func(pid int) bool { return slices.Contains(before.PIDs, pid) })
	})
}

// expectAllAcked kills the topology, and checks that every tuple that any of its spouts ever emitted was acked.
func (o *operator) expectAllAcked(name string) {
	o.Helper()
	o.succeeds(o.storm("kill", name))
	o.awaitNoTrace()
	tuples := gather(o.notes(), func(n note.Note) (string, string) { return n.Who, fmt.Sprint(n.PID, "/", n.Number) })
	o.equal("failed tuples", tuples["failed"], set[string]{})
	o.equal("acked tuples", tuples["acked"], tuples["emitted"])
	acks := o.ackNotes()
	for i, ack := range acks[1:] {
		if ack.PID != acks[i].PID {
			o.Logf("acks paused for %v between two spouts", ack.Time.Sub(acks[i].Time).Round(time.Millisecond))
		}
	}
}

// expectSize is of the topology "t".
func (o *operator) expectSize(workers, executors, tasks int) {
	o.Helper()
	assignment := o.assignment("t")
	o.equal("workers, executors and tasks", []int{len(assignment.Workers), len(o.info("t").Executors), assignment.Tasks()},
		[]int{workers, executors, tasks})
}

func TestARebalanceResizesAndReconfiguresAndFailsNoTuple(t *testing.T) {
	o := startCluster(t, 2, 2)
	o.succeeds(o.editions("t"))
	o.awaitEdition("first")
	rebalance := func(status string, args ...string) string {
		t.Helper()
		before := o.placement("t")
		output := o.succeeds(o.storm("rebalance", append([]string{"t"}, args...)...))
		o.awaitRebalance(status, before)
		return output
	}

	o.mentions(rebalance("ACTIVE", "-n", "3", "-e", "slow=9"), "t is rebalancing", "slow gets only 4 executors")
	o.expectSize(3, 5, 5)
	o.awaitEdition("first")

	rebalance("ACTIVE", "-n", "2", "-t", `{"flavour": "mint"}`)
	o.expectSize(2, 5, 5)
	o.awaitEdition("first mint")

	untouched := o.placement("t")
	o.mentions(o.fails(o.storm("rebalance", "t", "-e", "typo=2")), `no component "typo"`)
	o.mentions(o.fails(o.storm("rebalance", "t", "-n", "0", "-e", "slow", "-t", "[")), "-n must be", "COMPONENT=N", "JSON object")
	o.mentions(o.fails(o.storm("rebalance", "other")), "other is not alive")
	o.expectUndisturbed("t", untouched)

	o.succeeds(o.storm("deactivate", "t"))
	rebalance("INACTIVE", "-e", "slow=1")
	o.expectSize(2, 2, 5)
	o.succeeds(o.storm("activate", "t"))
	o.awaitEdition("first mint")
	o.expectAllAcked("t")
}

func TestADelayedRebalanceAndKillOutliveNimbus(t *testing.T) {
	const wait = 3 * time.Second
	o := startCluster(t, 2)
	o.succeeds(o.editions("t"))
	o.awaitEdition("first")
	interrupted := func(command *exec.Cmd, awaitEffect func()) {
		t.Helper()
		asked := time.Now()
		o.succeeds(command)
		o.crash(o.Nimbus)()
		o.awaitLeader(o.Nimbus)
		if awaitEffect(); time.Since(asked) < wait {
			t.Errorf("%s took effect after %v", command, time.Since(asked))
		}
	}
	before := o.placement("t")
	interrupted(o.storm("rebalance", "t", "-n", "2", "-w", "3"), func() { o.awaitRebalance("ACTIVE", before) })
	o.awaitEdition("first")
	o.expectSize(2, 3, 5)
	o.equal("generation", o.assignment("t").Generation, before.Assignment.Generation+1)
	interrupted(o.storm("kill", "t", "-w", "3"), o.awaitNoTrace)
}

func TestAReplaceSwapsTheCodeOrGoesBackAndFailsNoTuple(t *testing.T) {
	o := startConfigured(t, config.Config{config.ShutdownGrace.Name: 1}, 2, 2)
	o.succeeds(o.editions("t", "-c", "topology.workers=2"))
	o.awaitEdition("first")
	id := o.info("t").ID
	o.mentions(o.fails(o.editions("t")), "--replace")

	o.mentions(o.succeeds(o.editions("t", "--replace", "--edition", "second", "--tasks", "6", "-c", "topology.workers=3")), "Replaced topology: t")
	o.awaitEdition("second")
	o.expectSize(3, 3, 7)
	o.equal("id", o.info("t").ID, id)
	running := zkstate.DistID(id, o.assignment("t").Revision)

	for reason, bad := range map[string]*exec.Cmd{
		"no such table": o.editions("t", "--replace", "--edition", "bad", "--broken"),
		"last words": o.storm("jar", "--replace", o.build("test/probe"), "steady", "t", "--notes", o.notesFile,
			"-c", `topology.environment={"PROBE_CRASH": "/dev/null"}`),
	} {
		o.mentions(o.fails(bad), "rolled back", reason)
		o.awaitEdition("second")
		o.expectSize(3, 3, 7)
		o.mentions(o.awaitError("t", "rolled back").Text, "replace")
	}
	if slices.ContainsFunc(o.notes(), func(n note.Note) bool { return n.Key == "bad" }) {
		t.Error("the spout of an edition that never came up has emitted")
	}
	o.eventually("the other editions' files to go", func() bool {
		return !slices.ContainsFunc(o.traces(), func(trace string) bool {
			isFolder := strings.HasPrefix(trace, "nimbus/") || strings.HasPrefix(trace, "127.")
			return isFolder && !strings.HasSuffix(trace, "/"+running)
		})
	})
	o.expectAllAcked("t")
}

func TestAReplaceMendsATopologyThatNeverStarted(t *testing.T) {
	o := startCluster(t, 2)
	o.succeeds(o.editions("t", "--broken", "-c", "topology.workers=2"))
	o.awaitError("t", "no such table")
	o.succeeds(o.editions("t", "--replace", "--edition", "mended"))
	o.awaitEdition("mended")
}

func TestASlotThatKeepsFailingLosesItsTasks(t *testing.T) {
	o := startCluster(t, 1, 1, 1)
	o.succeeds(o.editions("t", "-c", "topology.workers=2"))
	o.awaitEdition("first")
	spout, workers := o.notes()[0].PID, o.workers()
	victim := workers[slices.IndexFunc(workers, func(w cluster.Worker) bool { return w.PID != spout })]
	failing := *o.assignment("t").Worker(victim.SupervisorID, victim.Port)

	// Another program takes the slot's port while its supervisor cannot restart the worker.
	supervisor := o.supervisorOn(failing.Host)
	o.check(supervisor.Signal(syscall.SIGSTOP))
	o.check(victim.Signal(syscall.SIGKILL))
	o.eventually("the port to be free", func() bool {
		squatter, err := network.Listen(t.Context(), config.Config{config.LocalHostname.Name: failing.Host}, failing.Port)
		if err == nil {
			t.Cleanup(func() { _ = squatter.Close() })
		}
		return err == nil
	})
	o.check(supervisor.Signal(syscall.SIGCONT))

	o.awaitMove("t", failing)
	o.awaitEdition("first")
	o.mentions(o.logs(), "a slot keeps failing")
	o.equal("port of the error", o.awaitError("t", "has port").Port, failing.Port)
	if !slices.Contains(pidsOf(o.workers()), spout) {
		t.Error("the healthy worker was restarted")
	}
}

func TestAReplaceKeepsTheWorkersAndPrintsWhatDiffers(t *testing.T) {
	o := startCluster(t, 3)
	o.succeeds(o.editions("t", "-c", "flavour=mint", "-c", "db.password=hunter2"))
	before := o.placement("t")
	o.succeeds(o.storm("rebalance", "t", "-n", "3", "-e", "slow=4", "-w", "0"))
	o.awaitRebalance("ACTIVE", before)

	printed := o.succeeds(o.editions("t", "--replace", "--edition", "second", "--tasks", "6"))
	o.expectSize(3, 3, 7)
	for _, line := range []string{
		`setting flavour: "mint" -> unset`, `parameter Edition: "first" -> "second"`, "executors of slow: 4 -> 2", "tasks of slow: 4 -> 6",
	} {
		o.equal("times that it prints "+line, strings.Count(printed, line), 1)
	}
	if strings.Contains(printed, "topology.workers") || strings.Contains(printed, "hunter2") {
		t.Errorf("it printed:\n%s", printed)
	}

	// The program prints them too, without the storm command.
	direct := exec.CommandContext(o.deadline(), o.build("test/testdata/editions"), "editions", "t", "--replace", "--notes", o.notesFile,
		"-c", "topology.workers=1", "-c", "nimbus.seeds="+o.Nimbus.Host, "-c", fmt.Sprint("nimbus.thrift.port=", config.NimbusPort.Get(o.Config)))
	direct.Env = testenv.EnvironWithSettings(t, "")
	o.mentions(o.succeeds(direct), "setting topology.workers: 3 -> 1")
	o.expectSize(1, 3, 5)
}
