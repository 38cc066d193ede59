package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
)

// A Node is one daemon on a make-believe machine: its own loopback address, folder and storm.yaml.
// Its methods are for one goroutine at a time.
type Node struct {
	Host string
	// Dir holds storm.yaml, LocalDir and the logs.
	Dir      string
	LocalDir string
	// Env is added to the daemon's environment when it next starts.
	Env []string
	// ZooKeeper carries the connections of the daemon and its workers to ZooKeeper, if [Options.Proxied].
	ZooKeeper *testenv.Proxy

	storm, role string
	conf        config.Config
	process     *os.Process
	// running ends when the process has, with how it ended as the cause.
	running context.Context
}

func newNode(storm, role, host, dir string, conf config.Config) (*Node, error) {
	n := &Node{Host: host, Dir: dir, LocalDir: filepath.Join(dir, "local"), storm: storm, role: role}
	return n, n.Configure(config.Merge(conf, config.Config{
		config.LocalHostname.Name: host,
		config.LocalDir.Name:      n.LocalDir,
		config.LogDir.Name:        filepath.Join(dir, "logs"),
	}))
}

// Configure changes keys of the node's storm.yaml, which the daemon reads when it next starts.
func (n *Node) Configure(conf config.Config) error {
	n.conf = config.Merge(n.conf, conf)
	return writeConfig(n.Dir, n.conf)
}

func configFile(dir string) string { return filepath.Join(dir, "storm.yaml") }

// writeConfig writes JSON, which is YAML.
func writeConfig(dir string, conf config.Config) error {
	data, err := json.MarshalIndent(conf, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return os.WriteFile(configFile(dir), data, 0o600)
}

// Start launches the daemon, for the first time or after [Node.Stop]. It does not wait for it to serve.
func (n *Node) Start() error {
	output, err := os.OpenFile(filepath.Join(n.Dir, n.role+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	daemon := exec.Command(n.storm, n.role, "--config", configFile(n.Dir))
	daemon.Dir, daemon.Stdout, daemon.Stderr = n.Dir, output, output
	daemon.Env = slices.Concat(daemon.Environ(), []string{clockVariable + "=" + n.clockLink()}, n.Env)
	testenv.Tether(daemon)
	if err := daemon.Start(); err != nil {
		return err
	}
	running, ended := context.WithCancelCause(context.Background())
	n.process, n.running = daemon.Process, running
	go func() {
		_ = daemon.Wait()
		ended(fmt.Errorf("%s on %s ended: %v", n.role, n.Host, daemon.ProcessState))
	}()
	return nil
}

// PID is the daemon's process id.
func (n *Node) PID() int { return n.process.Pid }

// Signal sends the daemon a signal, and none to its workers.
func (n *Node) Signal(signal syscall.Signal) error { return n.process.Signal(signal) }

// Stop sends the daemon a signal that ends it, and waits until it has.
func (n *Node) Stop(ctx context.Context, signal syscall.Signal) error {
	if err := n.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-n.running.Done():
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s on %s outlived the signal %q: %w", n.role, n.Host, signal, context.Cause(ctx))
	}
}

// Restart is [Node.Stop], then [Node.Start].
func (n *Node) Restart(ctx context.Context, signal syscall.Signal) error {
	if err := n.Stop(ctx, signal); err != nil {
		return err
	}
	return n.Start()
}

// Workers lists the node's worker processes, whether or not its daemon runs.
func (n *Node) Workers() ([]Worker, error) { return Workers(n.Dir) }
