package supervisor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/supervisor"
	"github.com/galestream/gale/zkstate"
)

// A node is a supervisor's folders and two slots, and its process while that runs.
type node struct {
	*cluster
	host, dir string
	ports     []int
	conf      config.Config
	process   *exec.Cmd
	started   time.Time
	// environment is added to that of the next process.
	environment map[string]string
}

// briefGrace is for tests whose workers have to be killed.
var briefGrace = config.Config{config.ShutdownGrace.Name: 0.05}

func (c *cluster) startNode(overrides ...config.Config) *node {
	dir, err := filepath.EvalSymlinks(c.t.TempDir())
	must(c.t, err)
	n := &node{cluster: c, dir: dir, ports: []int{testenv.FreePort(c.t), testenv.FreePort(c.t)}}
	n.conf = config.Merge(zktest.Config(c.zooKeeper.Port), config.Config{
		config.LocalDir.Name: filepath.Join(dir, "local dir"), config.LogDir.Name: filepath.Join(dir, "logs"),
		config.SlotPorts.Name: n.ports, config.NimbusPort.Name: c.nimbus.Port, config.LogviewerPort.Name: 0,
		config.WorkerHeartbeatInterval.Name: 0.02, config.MonitorInterval.Name: 0.05, config.ShutdownGrace.Name: 50,
	}, config.Merge(overrides...))
	c.t.Cleanup(func() {
		n.stop(syscall.SIGKILL)
		if c.t.Failed() {
			c.t.Log(n.log())
		}
		n.killWorkers()
	})
	n.start()
	return n
}

func (n *node) start() {
	settings, err := json.Marshal(n.conf)
	must(n.t, err)
	output, err := os.Create(filepath.Join(n.dir, "supervisor.log"))
	must(n.t, err)
	defer output.Close()
	binary, err := os.Executable()
	must(n.t, err)
	n.host, n.started = config.LocalHostname.Get(n.conf), time.Now()
	n.process = exec.Command(binary, supervisorFlag, string(settings))
	n.process.Dir, n.process.Stderr = n.dir, output
	n.process.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	for name, value := range n.environment {
		n.process.Env = append(n.process.Env, name+"="+value)
	}
	testenv.Tether(n.process)
	must(n.t, n.process.Start())
}

func (n *node) stop(signal syscall.Signal) {
	if n.process == nil {
		return
	}
	_ = n.process.Process.Signal(signal)
	_ = n.process.Wait()
	if end := n.process.ProcessState; !end.Success() && end.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		n.t.Errorf("the supervisor ended with %s", end)
	}
	if strings.Contains(n.log(), "DATA RACE") {
		n.t.Error(n.log())
	}
	n.process = nil
}

// killWorkers gives them no grace.
func (n *node) killWorkers() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	must(n.t, supervisor.KillWorkers(ended, n.conf, testenv.Logger(n.t)))
}

func (n *node) log() string { return readText(filepath.Join(n.dir, "supervisor.log")) }

func (n *node) awaitLog(mention string) {
	n.t.Helper()
	testenv.Eventually(n.t, "the supervisor to log "+mention, func() bool { return strings.Contains(n.log(), mention) })
}

func (n *node) workerLogPath(topologyID string, port int) string {
	return filepath.Join(n.dir, "logs", "workers-artifacts", topologyID, strconv.Itoa(port), "worker.log")
}

func (n *node) workerLog(l life) string { return readText(n.workerLogPath(l.TopologyID, l.Port)) }

// get returns the status and the body of the supervisor's answer.
func (n *node) get(path string) (int, string) {
	n.t.Helper()
	return testenv.Get(n.t, n.awaitRegistration().HTTPPort, path)
}

// path is below the supervisor's folder.
func (n *node) path(parts ...any) string {
	path := filepath.Join(n.dir, "local dir", "supervisor")
	for _, part := range parts {
		path = filepath.Join(path, fmt.Sprint(part))
	}
	return path
}

// files lists the regular files of the supervisor's folder, relative to it.
func (n *node) files() (files []string) {
	_ = fs.WalkDir(os.DirFS(n.path()), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files = append(files, path)
		}
		return nil // it is being removed
	})
	return files
}

// registration returns the record of the present process, or nil.
func (n *node) registration() *zkstate.Supervisor {
	state, err := n.state.Cluster(n.t.Context())
	must(n.t, err)
	for _, s := range state.Supervisors {
		if slices.Equal(s.Ports, config.SlotPorts.Get(n.conf)) && s.Started.After(n.started) {
			return &s
		}
	}
	return nil
}

func (n *node) awaitRegistration() (record *zkstate.Supervisor) {
	n.t.Helper()
	testenv.Eventually(n.t, "the supervisor to register", func() bool { record = n.registration(); return record != nil })
	return record
}

func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// runs asks ps, which owes nothing to the code under test. A zombie does not run.
func runs(t *testing.T, pid int) bool {
	t.Helper()
	state, err := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	if _, found := errors.AsType[*exec.ExitError](err); !found {
		must(t, err)
	}
	return err == nil && !strings.HasPrefix(strings.TrimSpace(string(state)), "Z")
}

func expectRunning(t *testing.T, want bool, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if runs(t, pid) != want {
			t.Errorf("process %d runs: %t, want %t", pid, !want, want)
		}
	}
}

func awaitDeath(t *testing.T, pid int) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint("the death of process ", pid), func() bool { return !runs(t, pid) })
}

func awaitRemoval(t *testing.T, path string) {
	t.Helper()
	testenv.Eventually(t, "the removal of "+path, func() bool {
		_, err := os.Lstat(path)
		return errors.Is(err, fs.ErrNotExist)
	})
}
