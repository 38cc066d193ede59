package supervisor_test

import (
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
	"github.com/galestream/gale/supervisor"
)

func TestARestartedSupervisorAdoptsTheWantedWorkerAndStopsTheOther(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			c := newCluster(t)
			n := c.startNode()
			wanted, unwanted := c.newTopology("wanted").assign(n, 0), c.newTopology("unwanted", fertile).assign(n, 1)
			kept, dropped, id := wanted.awaitLife(1), unwanted.awaitLife(1), n.awaitRegistration().ID
			n.stop(signal)
			printed := len(n.workerLog(kept))
			testenv.Eventually(t, "the orphan to go on printing", func() bool { return len(n.workerLog(kept)) > printed+20 })
			unwanted.kill()
			must(t, os.RemoveAll(n.path("workers", dropped.Port)))

			n.start()
			equal(t, "id", n.awaitRegistration().ID, id)
			awaitRemoval(t, n.path("stormdist", unwanted.id))
			expectRunning(t, false, dropped.PID, dropped.ChildPID)
			expectRunning(t, true, kept.PID)
			awaitRemoval(t, n.path("workers", dropped.Port))
			equal(t, "errors", wanted.errors(), nil)

			must(t, syscall.Kill(kept.PID, syscall.SIGKILL))
			wanted.awaitLife(2)
			wanted.awaitError("the worker exited")
			equal(t, "downloads", wanted.bundleDownloads(), 1)
			equal(t, "lives of the unwanted", len(unwanted.lives()), 1)
		})
	}
}

func TestWhatADeadWorkerLeftIsKilledAndAStrangerIsNeverSignalled(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	p := c.newTopology("orphans", fertile).assign(n, 0)
	dead := p.awaitLife(1)
	n.awaitLog("started a worker")
	n.stop(syscall.SIGKILL)
	must(t, syscall.Kill(dead.PID, syscall.SIGKILL))
	awaitDeath(t, dead.PID)

	// Like a worker, it leads a session and sits in a slot's folder.
	stranger := exec.Command("sleep", "600")
	stranger.Dir, stranger.SysProcAttr = n.path("workers", n.ports[1]), &syscall.SysProcAttr{Setsid: true}
	testenv.Tether(stranger)
	must(t, os.Mkdir(stranger.Dir, 0o700))
	must(t, stranger.Start())
	must(t, os.WriteFile(filepath.Join(stranger.Dir, "pid"), fmt.Appendln(nil, stranger.Process.Pid), 0o600))

	n.start()
	p.awaitLife(2)
	expectRunning(t, false, dead.ChildPID)
	awaitRemoval(t, stranger.Dir)
	equal(t, "failures to bind", p.errors(), nil)
	_ = stranger.Process.Signal(syscall.SIGUSR1)
	_ = stranger.Wait()
	equal(t, "what ended the stranger", stranger.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGUSR1)
}

func TestWorkersAreKeptAndRestartedWithoutZooKeeperAndNimbus(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	steady, fragile := c.newTopology("steady").assign(n, 0), c.newTopology("fragile").assign(n, 1)
	untouched := steady.awaitLife(1)
	fragile.awaitLife(1)
	c.zooKeeper.Refuse()
	c.nimbus.Refuse()
	for i := 1; i <= 4; i++ {
		if i == 3 {
			n.stop(syscall.SIGKILL)
			n.start()
			n.awaitLog("supervisor started")
		}
		must(t, syscall.Kill(fragile.awaitLife(i).PID, syscall.SIGKILL))
		fragile.awaitLife(i + 1)
	}
	c.zooKeeper.Restore()
	fragile.awaitError("SIGKILL") // it has waited for ZooKeeper
	fragile.kill()
	awaitRemoval(t, n.path("stormdist", fragile.id))
	expectRunning(t, true, untouched.PID)
}

var damages = map[string]func([]byte) []byte{
	"emptied": func([]byte) []byte { return nil },
	"zeroed":  func(data []byte) []byte { return make([]byte, len(data)) },
	"halved":  func(data []byte) []byte { return data[:len(data)/2] },
}

func TestEveryFileHealsAfterAPowerCut(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			n := c.startNode()
			p := c.newTopology("healing").assign(n, 0)
			worker, id := p.awaitLife(1), n.awaitRegistration().ID
			n.awaitLog("started a worker")
			files := n.files()
			equal(t, "number of files", len(files), 10)
			for i, file := range files {
				n.stop(syscall.SIGKILL)
				must(t, syscall.Kill(worker.PID, syscall.SIGKILL))
				awaitDeath(t, worker.PID)
				whole := readText(n.path(file))
				must(t, os.WriteFile(n.path(file), damage([]byte(whole)), 0o600))

				n.start()
				worker = p.awaitLife(i + 2)
				n.awaitLog("started a worker")
				equal(t, "id after damage to "+file, worker.SupervisorID, id)
				wantWarnings := 1
				if whole == "" || strings.HasSuffix(file, p.id+".json") {
					wantWarnings = 0 // nothing reads it before it is written afresh
				}
				equal(t, "warnings about "+file, strings.Count(n.log(), n.path(file)), wantWarnings)
				equal(t, "all warnings after damage to "+file, strings.Count(n.log(), "damaged"), wantWarnings)
				if filepath.Base(file) != "pid" {
					equal(t, file, readText(n.path(file)), whole)
				}
			}
			equal(t, "errors", p.errors(), nil)
		})
	}
}

func TestDamageUnderARunningWorkerHealsWithoutDisturbingIt(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	p := c.newTopology("healing").assign(n, 0)
	worker := p.awaitLife(1)
	n.stop(syscall.SIGKILL)
	for _, file := range slices.DeleteFunc(n.files(), func(file string) bool { return file == "identity.json" }) {
		must(t, os.Truncate(n.path(file), 0))
	}
	n.start()
	executable := n.path("stormdist", p.id, "gale-worker")
	testenv.Eventually(t, "the repair", func() bool { return readText(executable) != "" })
	expectRunning(t, true, worker.PID)

	// Damage that comes later is found when it keeps a worker from starting.
	must(t, os.RemoveAll(n.path("stormdist")))
	must(t, syscall.Kill(worker.PID, syscall.SIGKILL))
	equal(t, "resource", p.awaitLife(2).Resource, resourceText)
}

func TestAWorkerStopsWhenItsPortOrItsHostNameIsTakenAway(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	first, second := c.newTopology("first").assign(n, 0).awaitLife(1), c.newTopology("second").assign(n, 1).awaitLife(1)
	n.stop(syscall.SIGTERM)
	n.conf[config.SlotPorts.Name] = n.ports[:1]
	n.start()
	awaitDeath(t, second.PID)
	expectRunning(t, true, first.PID)

	n.stop(syscall.SIGTERM)
	n.conf[config.LocalHostname.Name] = "127.0.0.5"
	n.start()
	awaitDeath(t, first.PID)
	if n.awaitRegistration().ID == first.SupervisorID {
		t.Error("a folder on another host has kept its id")
	}
}

func TestKillWorkersStopsThoseOfItsFolderOnly(t *testing.T) {
	c := newCluster(t)
	n, neighbour := c.startNode(), c.startNode()
	polite := c.newTopology("polite", fertile).assign(n, 0).awaitLife(1)
	spared := c.newTopology("spared", stubborn).assign(neighbour, 0).awaitLife(1)
	n.stop(syscall.SIGTERM)
	must(t, supervisor.KillWorkers(t.Context(), n.conf, testenv.Logger(t)))
	expectRunning(t, false, polite.PID, polite.ChildPID)
	contains(t, n.workerLog(polite), "cleaned up")
	awaitRemoval(t, n.path("workers", polite.Port))
	expectRunning(t, true, spared.PID)

	neighbour.stop(syscall.SIGKILL)
	must(t, os.RemoveAll(filepath.Dir(neighbour.path())))
	must(t, supervisor.KillWorkers(t.Context(), config.Merge(neighbour.conf, briefGrace), testenv.Logger(t)))
	expectRunning(t, false, spared.PID)
	awaitRemoval(t, neighbour.path())
}

func TestARunningSupervisorReplacesWhatKillWorkersStops(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	p := c.newTopology("phoenix").assign(n, 0)
	first := p.awaitLife(1)
	must(t, supervisor.KillWorkers(t.Context(), n.conf, testenv.Logger(t)))
	expectRunning(t, false, first.PID)
	p.awaitLife(2)
	p.awaitError("exited with status 0")
}
