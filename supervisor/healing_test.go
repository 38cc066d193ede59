package supervisor_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/supervisor"
)

// contents returns the text of each file that should stay as it is while a worker runs.
func (n *node) contents() map[string]string {
	texts := map[string]string{}
	for _, file := range n.files() {
		texts[file] = readText(n.path(file))
	}
	return texts
}

func (n *node) awaitContents(what string, want map[string]string) {
	n.t.Helper()
	testenv.Eventually(n.t, what, func() bool {
		got := n.contents()
		for file, text := range want {
			if found, exists := got[file]; !exists || found != text {
				return false
			}
		}
		return true
	})
}

// startSettled runs a topology on a new node, and returns once every file of its worker is there.
func startSettled(t *testing.T, overrides ...config.Config) (*node, *topology, life) {
	c := newCluster(t)
	n := c.startNode(overrides...)
	p := c.newTopology("healing").assign(n, 0)
	worker := p.awaitLife(1)
	n.awaitLog("started a worker")
	return n, p, worker
}

// replace moves what is at path away in one step, and has create put something else there. The supervisor may mend
// the gap first, and then it starts again.
func replace(t *testing.T, path string, create func() error) {
	t.Helper()
	testenv.Eventually(t, "the replacement of "+path, func() bool {
		must(t, os.Rename(path, filepath.Join(t.TempDir(), "removed")))
		err := create()
		if !errors.Is(err, os.ErrExist) {
			must(t, err)
		}
		return err == nil
	})
}

var harms = map[string]func(t *testing.T, path string){
	"deleted": func(t *testing.T, path string) { replace(t, path, func() error { return nil }) },
	"a pipe":  func(t *testing.T, path string) { replace(t, path, func() error { return syscall.Mkfifo(path, 0o600) }) },
	"another file": func(t *testing.T, path string) {
		replace(t, path, func() error {
			file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			return file.Close()
		})
	},
	"an empty folder": func(t *testing.T, path string) { replace(t, path, func() error { return os.Mkdir(path, 0o700) }) },
}

func TestEveryFetchedFileAndFolderHealsUnderARunningSupervisor(t *testing.T) {
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			n, p, worker := startSettled(t)
			whole := n.contents()
			dist := filepath.Join("stormdist", p.id)
			for _, path := range []string{
				filepath.Join(dist, launch.ConfFile), filepath.Join(dist, launch.CodeFile), filepath.Join(dist, launch.JarFile),
				filepath.Join(dist, "gale-worker"), filepath.Join(dist, launch.ResourcesDir),
				dist, "stormdist", "identity.json",
			} {
				harm(t, n.path(path))
				n.awaitContents("the repair of "+path, whole)
			}
			harm(t, n.path("tmp"))
			harm(t, n.path(dist))
			n.awaitContents("a download after harm to tmp", whole)
			expectRunning(t, true, worker.PID)
			equal(t, "workers started", len(p.lives()), 1)
		})
	}
}

func TestOnlyLostFoldersOfResourcesAreMendedWhileAWorkerRuns(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	p := c.newTopology("healing").assign(n, 0, 1)
	worker := p.awaitLife(2)
	resource, code := n.path("stormdist", p.id, launch.ResourcesDir, resourceName), n.path("stormdist", p.id, launch.CodeFile)
	// Mending another file twice shows that the supervisor has been through the whole folder.
	awaitMending := func() {
		for range 2 {
			must(t, os.Remove(code))
			testenv.Eventually(t, "the repair", func() bool { return readText(code) != "" })
		}
	}

	writeFile(t, resource, "a child's work")
	awaitMending()
	equal(t, "a resource that was written", readText(resource), "a child's work")
	must(t, syscall.Kill(worker.PID, syscall.SIGKILL))
	equal(t, "the resource after one of two workers has restarted", p.awaitLife(3).Resource, "a child's work")

	must(t, os.Remove(resource))
	awaitMending()
	equal(t, "a resource that was consumed", readText(resource), "")

	harms["deleted"](t, filepath.Dir(resource))
	testenv.Eventually(t, "the lost folder", func() bool { return readText(resource) == resourceText })
}

func TestARestartedWorkerNeverReadsAChangedResource(t *testing.T) {
	n, p, worker := startSettled(t, config.Config{config.MonitorInterval.Name: 600, config.WorkerTimeout.Name: 3600})
	writeFile(t, n.path("stormdist", p.id, launch.ResourcesDir, resourceName), strings.ToUpper(resourceText))
	must(t, syscall.Kill(worker.PID, syscall.SIGKILL))
	equal(t, "resource", p.awaitLife(2).Resource, resourceText)
}

func TestAWorkersOwnFilesAndItsFolderOfLogsAreMadeAgain(t *testing.T) {
	n, p, worker := startSettled(t)
	pid := readText(n.path("workers", worker.Port, "pid"))
	link, logs := n.path("workers", worker.Port, launch.ResourcesDir), filepath.Dir(worker.LogFile)
	launchFile := n.path("workers", worker.Port, "1.0-healing.json")
	for _, path := range []string{worker.TmpDir, link, logs, launchFile, n.path("workers", worker.Port, "pid")} {
		must(t, os.RemoveAll(path))
		testenv.Eventually(t, "the return of "+path, func() bool {
			_, err := os.Stat(path)
			return err == nil
		})
	}
	equal(t, "resource", readText(filepath.Join(link, resourceName)), resourceText)
	testenv.Eventually(t, "the pid", func() bool { return readText(n.path("workers", worker.Port, "pid")) == pid })
	equal(t, "workers started", len(p.lives()), 1)
}

func TestTheWholeFolderHealsAndAWorkerIsStoppedOnlyOnceItCanStartAgain(t *testing.T) {
	n, p, worker := startSettled(t)
	identity := readText(n.path("identity.json"))
	n.nimbus.Refuse()
	harms["deleted"](t, filepath.Dir(n.path()))
	p.awaitError("cannot get the topology's files")
	n.awaitContents("the supervisor's own files", map[string]string{"identity.json": identity, "lock": ""})
	expectRunning(t, true, worker.PID)
	info, err := os.Stat(n.path())
	must(t, err)
	equal(t, "what other users may do in the new folder", info.Mode()&0o007, 0)
	err = supervisor.Run(t.Context(), n.conf, testenv.Logger(t))
	contains(t, err.Error(), "another supervisor is using")

	n.nimbus.Restore()
	equal(t, "resource", p.awaitLife(2).Resource, resourceText)
	p.awaitError("lost its working folder")
	contains(t, n.workerLog(worker), "cleaned up")
}

func TestHealthNamesAFolderThatCannotBeMadeAgain(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	n.awaitRegistration()
	local := filepath.Dir(n.path())
	harms["another file"](t, local)
	testenv.Eventually(t, "the health to fail", func() bool {
		status, body := n.get("/health")
		return status == http.StatusServiceUnavailable && strings.Contains(body, config.LocalDir.Name)
	})
	must(t, os.Remove(local))
	testenv.Eventually(t, "the health to return", func() bool {
		status, _ := n.get("/health")
		return status == http.StatusOK
	})
}
