//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
)

const ready = "The cluster is ready"

// runWorker submits a topology, and returns the pid of its worker once a tuple has been acked.
func (u *user) runWorker(jar, name string) int {
	u.t.Helper()
	journal, err := os.MkdirTemp(u.dir, "journal")
	must(u.t, err)
	u.storm("jar", jar, "journal", name, "--journal", journal).Expect(0, "Finished submitting topology: "+name)
	testenv.AwaitFile(u.t, journal, "acked")
	pid, err := strconv.Atoi(testenv.AwaitFile(u.t, journal, "pid"))
	must(u.t, err)
	return pid
}

func (u *user) awaitOutput(pattern string, arguments ...string) {
	u.t.Helper()
	want := regexp.MustCompile(pattern)
	testenv.Eventually(u.t, fmt.Sprint(arguments, " to print ", pattern), func() bool {
		return want.MatchString(u.storm(arguments...).Expect(0).Stdout())
	})
}

// commandLine is empty for a process that is gone or a zombie.
func commandLine(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return string(text)
}

func childrenOf(t *testing.T, parent *testenv.Command) []int {
	t.Helper()
	statuses, err := filepath.Glob("/proc/[0-9]*/status")
	must(t, err)
	var children []int
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent.Pid())) {
			pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			must(t, err)
			children = append(children, pid)
		}
	}
	return children
}

func wantGone(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if line := commandLine(pid); line != "" {
			t.Errorf("still running: %q", line)
		}
	}
}

func TestATopologysLifeOnTheDevCluster(t *testing.T) {
	u := newUser(t)
	dev := u.storm("dev")
	dev.Await(ready)
	u.storm("list").Expect(0, "No topologies running.\n")
	u.runWorker(programFolder, "100% é")
	u.storm("jar", program, "journal", "100% é", "--journal=x").Expect(1, "already alive")
	u.awaitOutput(`^Topology_name {8}Status {5}Num_tasks  Num_workers  Uptime_secs  Topology_Id {10}Owner {15}\n-{88}\n`+
		`100% é {15}ACTIVE {5}2 {10}1 {12}[\d ]{13}100% é-[^\n]{34,}\n$`, "list")

	u.storm("deactivate", "100% é").Expect(0, "Deactivated topology: 100% é\n")
	u.awaitOutput(" INACTIVE ", "list")
	u.storm("activate", "100% é").Expect(0, "Activated topology: 100% é\n")
	u.awaitOutput(" ACTIVE ", "list")

	u.storm("get-errors", "100% é").Expect(0, `{"Comp-Errors":{},"Topology Name":"100% é"}`)
	u.storm("get-errors", "none").Expect(0, `{"Failure":"No topologies running with name none"}`)
	u.storm("jar", program, "journal", "failing", "--failing", "--journal", u.dir).Expect(0)
	u.awaitOutput(`"sink":"[^"]*<failing> on purpose`, "get-errors", "failing")

	if stopped := u.storm("kill", "none", "failing").Expect(1, "not alive"); stopped.Stdout() != "" {
		t.Errorf("kill went on after a failure: %s", stopped.Stdout())
	}
	u.storm("kill", "-i", "none", "failing", "--wait-time-secs", "0").Expect(1, "Killed topology: failing\n")
	u.storm("kill", "100% é", "-w", "600").Expect(0)
	u.awaitOutput(`-\n100% é +KILLED [^\n]*\n$`, "list")
}

func TestDevStopsEveryProcessOnASignal(t *testing.T) {
	u := newUser(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		dev := u.storm("dev")
		dev.Await(ready)
		daemons := childrenOf(t, dev)
		if len(daemons) != 4 {
			t.Errorf("got %d daemons; want ZooKeeper, nimbus and two supervisors", len(daemons))
		}
		worker := u.runWorker(program, "name")
		u.storm("dev").Expect(1, "another storm dev")
		dev.Signal(signal)
		dev.Expect(0)
		wantGone(t, append(daemons, worker)...)
	}
}

func TestDevStopsWhenADaemonDies(t *testing.T) {
	u := newUser(t)
	dev := u.storm("dev", "--supervisors", "1")
	dev.Await(ready)
	daemons, worker := childrenOf(t, dev), u.runWorker(program, "name")
	for _, pid := range daemons {
		if strings.Contains(commandLine(pid), "\x00nimbus\x00") {
			must(t, syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	dev.Expect(1, "nimbus stopped (signal: killed)", "nimbus.log")
	wantGone(t, append(daemons, worker)...)
}

func TestDevClearsUpAfterARunThatWasKilled(t *testing.T) {
	u := newUser(t)
	dev := u.storm("dev")
	dev.Await(ready)
	daemons, worker := childrenOf(t, dev), u.runWorker(program, "name")
	dev.Signal(syscall.SIGKILL)
	for _, pid := range daemons {
		testenv.Eventually(t, "the daemons to follow", func() bool { return commandLine(pid) == "" })
	}
	u.storm("dev", "--supervisors", "1").Await(ready)
	wantGone(t, worker)
}

func TestDevSaysHowToMendAnUnwritableFolder(t *testing.T) {
	// Not even root can make a folder in there.
	newUser(t).storm("dev", "--dir", filepath.Join(os.DevNull, "storm")).Expect(1, os.DevNull, "give --dir a folder")
}

func TestATakenPortIsNamed(t *testing.T) {
	u := newUser(t)
	listener, err := network.Listen(t.Context(), nil, u.nimbusPort)
	must(t, err)
	defer listener.Close()
	port := strconv.Itoa(u.nimbusPort)
	u.storm("dev").Expect(1, "nimbus.thrift.port", "has port "+port)
	u.storm("dev-zookeeper", "-c", "storm.zookeeper.port="+port).Expect(1, "has port "+port)
}

func TestDaemonsStartedByHand(t *testing.T) {
	u := newUser(t)
	u.storm("dev-zookeeper").Await("listening")
	nimbus := u.storm("nimbus")
	testenv.Eventually(t, "nimbus", func() bool { return u.storm("list").Wait() == 0 })
	u.storm("jar", program, "journal", "early", "--journal", u.dir).Expect(0, "WARN", "slot")
	if table := u.storm("list").Expect(0, "warning: early: ", "slot").Stdout(); strings.Contains(table, "slot") {
		t.Errorf("the warning is in what scripts parse:\n%s", table)
	}

	supervisor := u.storm("supervisor")
	testenv.AwaitFile(t, u.dir, "acked")
	worker, err := strconv.Atoi(testenv.AwaitFile(t, u.dir, "pid"))
	must(t, err)
	for _, daemon := range []*testenv.Command{supervisor, nimbus} {
		daemon.Signal(syscall.SIGTERM)
		daemon.Expect(0)
	}
	if commandLine(worker) == "" {
		t.Error("the worker stopped with its supervisor")
	}
	u.storm("kill_workers").Expect(0)
	wantGone(t, worker)
}
