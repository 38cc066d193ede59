package supervisor_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/supervisor"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text string, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			t.Errorf("%q is not in %.2000q", mention, text)
		}
	}
}

func TestRunsWhatIsAssignedAndRemovesWhatIsNot(t *testing.T) {
	c := newCluster(t)
	// Downloads go by ZooKeeper's record of nimbus, and a relative folder must mean the same to a worker.
	n := c.startNode(config.Config{config.NimbusPort.Name: testenv.FreePort(t), config.LogDir.Name: "logs"})
	const id = "wörd $count 100%-1-1700000000"
	p := c.newTopology(id).assign(n, 0, 1)
	second, first := p.awaitLife(2), p.awaitLife(1)

	record := n.awaitRegistration()
	equal(t, "platform", record.Platform, bundle.HostPlatform)
	equal(t, "ports", slices.Sorted(slices.Values([]int{first.Port, second.Port})), slices.Sorted(slices.Values(n.ports)))
	equal(t, "log dir", config.LogDir.Get(first.Node), filepath.Join(n.dir, "logs"))
	equal(t, "the worker", first, life{
		Worker: launch.Worker{
			Version: launch.Version, TopologyID: id, WorkerID: launch.WorkerID{SupervisorID: record.ID, Port: first.Port, Generation: 1},
			DistDir: n.path("stormdist", id), AliveFile: n.path("workers", first.Port, "alive"), Node: first.Node,
			StateDir: n.path("state"),
			LogFile:  filepath.Join(n.dir, "logs", "workers-artifacts", id, strconv.Itoa(first.Port), "worker.log"),
		},
		PID: first.PID, Resource: resourceText, TmpDir: n.path("workers", first.Port, "tmp"),
	})
	for name, data := range p.files {
		equal(t, name, readText(n.path("stormdist", id, name)), string(data))
	}

	p.assign(n, 1)
	equal(t, "generation", p.awaitLife(3).Generation, 2)
	equal(t, "downloads", p.bundleDownloads(), 1)
	equal(t, "errors", p.errors(), nil)

	p.kill()
	awaitRemoval(t, n.path("stormdist", id))
	for _, l := range p.lives() {
		expectRunning(t, false, l.PID)
		contains(t, n.workerLog(l), "cleaned up")
	}
	testenv.Eventually(t, "the folder to empty", func() bool { return slices.Equal(n.files(), []string{"identity.json", "lock"}) })
	equal(t, "workers started", len(p.lives()), 3)
}

func TestTheSupervisorsOwnBinaryRunsAShellTopology(t *testing.T) {
	c := newCluster(t)
	p := c.newTopology("shell")
	p.writtenIn(graph.Shell)
	p.builtFor()
	equal(t, "resource", p.assign(c.startNode(), 0).awaitLife(1).Resource, resourceText)
}

func TestAWorkerAndItsChildGoWithoutTheirPIDFileAndTheSlotIsReusable(t *testing.T) {
	for _, traits := range [][]string{{fertile}, {fertile, stubborn}} {
		t.Run(strings.Join(traits, " "), func(t *testing.T) {
			c := newCluster(t)
			n := c.startNode(briefGrace)
			old := c.newTopology("old", traits...).assign(n, 0)
			worker := old.awaitLife(1)
			n.awaitLog("started a worker")
			must(t, os.Remove(n.path("workers", worker.Port, "pid")))
			old.kill()
			next := c.newTopology("next").assign(n, 0)
			next.awaitLife(1)
			expectRunning(t, false, worker.PID, worker.ChildPID)
			equal(t, "failures to bind", next.errors(), nil)
		})
	}
}

func TestACrashLoopIsReportedAndBacksOff(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	p := c.newTopology("crash", crashing).assign(n, 0)
	report := p.awaitError("exited with status 3")
	if !strings.HasSuffix(report.Text, "chatter\nthe last straw") || !strings.Contains(report.Text, ":\nchatter\n") || len(report.Text) > 10<<10 {
		t.Errorf("the report has %d bytes, and is not the last whole lines: %.200q", len(report.Text), report.Text)
	}
	testenv.Eventually(t, "six crashes", func() bool { return p.errors()[0].Count >= 6 })
	if latest := p.errors()[0]; latest.Time.Sub(latest.Previous) < 700*time.Millisecond {
		t.Errorf("the sixth crash came only %s after the fifth", latest.Time.Sub(latest.Previous))
	}
	if size := len(n.workerLog(p.awaitLife(1))); size < 6<<20 {
		t.Errorf("the log has kept only %d bytes", size)
	}
}

func TestAFrozenWorkerIsReplacedAndABeatingOneIsNot(t *testing.T) {
	c := newCluster(t)
	n := c.startNode(briefGrace, config.Config{config.WorkerTimeout.Name: 2})
	healthy := c.newTopology("healthy").assign(n, 1).awaitLife(1)
	must(t, os.Remove(healthy.AliveFile))
	p := c.newTopology("frozen").assign(n, 0)
	frozen := p.awaitLife(1)
	testenv.Eventually(t, "a heartbeat", func() bool { return n.workerLog(frozen) != "" })
	must(t, syscall.Kill(frozen.PID, syscall.SIGSTOP))
	p.awaitLife(2)
	p.awaitError("no heartbeat for 2s")
	expectRunning(t, false, frozen.PID)
	expectRunning(t, true, healthy.PID)
}

func TestAWorkerThatNeverComesUpIsReplaced(t *testing.T) {
	c := newCluster(t)
	n := c.startNode(briefGrace, config.Config{config.WorkerStartTimeout.Name: 0.5})
	p := c.newTopology("mute", mute).assign(n, 0)
	p.awaitError("no heartbeat for 500ms")
	p.awaitLife(2)
}

func TestAStalledDownloadHoldsUpNothingElse(t *testing.T) {
	c := newCluster(t)
	n := c.startNode(config.Config{config.ZooKeeperSessionTimeout.Name: 600})
	stalled := c.newTopology("stalled")
	resume := stalled.stallDownload()
	stalled.assign(n, 0)
	testenv.Eventually(t, "the download to begin", func() bool { return stalled.bundleDownloads() > 0 })

	other := c.newTopology("other").assign(n, 1)
	must(t, syscall.Kill(other.awaitLife(1).PID, syscall.SIGKILL))
	equal(t, "generation after a restart in place", other.awaitLife(2).Generation, 1)
	other.awaitError("was killed by SIGKILL")

	c.zooKeeper.Refuse()
	testenv.Eventually(t, "the session to expire", func() bool { return n.registration() == nil })
	c.zooKeeper.Restore()
	n.awaitRegistration()

	if _, err := os.Stat(n.path("stormdist", "stalled", launch.JarFile)); err == nil {
		t.Error("the bundle is in place before it has arrived")
	}
	resume()
	stalled.awaitLife(1)
}

func TestAStalledDownloadIsAbandonedWithItsTopology(t *testing.T) {
	c := newCluster(t)
	n := c.startNode(config.Config{config.ClientTimeout.Name: 600_000})
	stalled := c.newTopology("stalled")
	stalled.stallDownload()
	stalled.assign(n, 0)
	testenv.Eventually(t, "the download to begin", func() bool { return stalled.bundleDownloads() > 0 })
	stalled.kill()
	testenv.Eventually(t, "the folder to empty", func() bool { return len(n.files()) == 2 })
	c.newTopology("next").assign(n, 0).awaitLife(1)
}

func TestABadDownloadIsReportedNeverKeptAndTriedAgain(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	p := c.newTopology("corrupt")
	p.serve(launch.JarFile, []byte("not what was submitted"))
	p.assign(n, 0).awaitError("SHA-256")
	testenv.Eventually(t, "further tries", func() bool { return p.bundleDownloads() > 2 })
	equal(t, "the kept bundle", readText(n.path("stormdist", p.id, launch.JarFile)), "")
	equal(t, "reports", len(p.errors()), 1)
	p.serve(launch.JarFile, p.files[launch.JarFile])
	p.awaitLife(1)
}

func TestABundleForAnotherPlatformIsReported(t *testing.T) {
	c := newCluster(t)
	p := c.newTopology("foreign")
	p.builtFor("plan9/386")
	p.assign(c.startNode(), 0).awaitError("--platform " + bundle.HostPlatform)
}

func TestAnAssignmentCannotNameAFolderOutsideTheStore(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	c.newTopology("..").assign(n, 0)
	n.awaitLog("cannot name a folder")
	equal(t, "files", n.files(), []string{"identity.json", "lock"})
}

func TestEachNodeUsesItsOwnName(t *testing.T) {
	c := newCluster(t)
	for _, host := range []string{"127.0.0.3", "127.0.0.4"} {
		n := c.startNode(config.Config{config.LocalHostname.Name: host})
		p := c.newTopology("on "+host).assign(n, 0)
		worker := p.awaitLife(1)
		must(t, syscall.Kill(worker.PID, syscall.SIGKILL))
		report := p.awaitError("SIGKILL")
		equal(t, "names", []string{n.awaitRegistration().Host, config.LocalHostname.Get(worker.Node), report.Host}, []string{host, host, host})
		equal(t, "port", report.Port, n.ports[0])
		equal(t, "local dir", config.LocalDir.Get(worker.Node), filepath.Dir(n.path()))
	}
}

func TestTwoSupervisorsCannotShareAFolder(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	n.awaitRegistration()
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(filepath.Dir(n.path()), link))
	err := supervisor.Run(t.Context(), config.Merge(n.conf, config.Config{config.LocalDir.Name: link}), testenv.Logger(t))
	contains(t, err.Error(), "another supervisor is using "+n.path(), config.LocalDir.Name)
	entries, err := os.ReadDir(link)
	must(t, err)
	equal(t, "entries in a folder that nimbus may share", len(entries), 1)
}

func TestBadSettingsAreAllNamedBeforeAnythingIsCreated(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "local")
	err := supervisor.Run(t.Context(), config.Config{
		config.LocalDir.Name: dir, config.ZooKeeperPort.Name: testenv.FreePort(t),
		config.LocalHostname.Name: "node.example.test", config.SlotPorts.Name: []int{6700, 6700},
		config.WorkerTimeout.Name: 1, config.MonitorInterval.Name: "often",
	}, testenv.Logger(t))
	contains(t, err.Error(), config.Insecure.Name, "each port once", "taken for hung", config.MonitorInterval.Name)
	awaitRemoval(t, dir)
}
