package devcluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/systemd"
)

const (
	stopTimeout = 10 * time.Second
	tailBytes   = 2 << 10
)

// A child is a running daemon.
type child struct {
	process *os.Process
	exited  chan struct{}
}

// start runs a node's daemon, and calls onExit, with the end of its log, when it exits for any reason.
func (l *layout) start(n node, onExit func(error)) (*child, error) {
	storm, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// JSON is YAML, and a file keeps the settings out of the process list.
	settings, err := json.MarshalIndent(n.conf, "", "  ")
	if err != nil {
		return nil, err
	}
	settingsPath := filepath.Join(l.dir, n.name+".yaml")
	if err := os.WriteFile(settingsPath, settings, 0o600); err != nil {
		return nil, err
	}
	logPath := filepath.Join(l.logDir, n.name+".log")
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	command := exec.Command(storm, n.command, "--config", settingsPath)
	command.Stdout, command.Stderr = log, log
	command.Env = systemd.Without(config.WithoutVariables(command.Environ()))
	launch.Own(command)
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", n.name, err)
	}
	c := &child{process: command.Process, exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		_ = command.Wait() // ProcessState says how it ended
		onExit(fmt.Errorf("%s stopped (%v), and so has the cluster. The end of %s:\n%s", n.name, command.ProcessState, logPath, tail(logPath)))
	}()
	return c, nil
}

// stop returns once the daemon is gone. A signal fails only if it already is.
func (c *child) stop() {
	_ = c.process.Signal(syscall.SIGTERM)
	select {
	case <-c.exited:
	case <-time.After(stopTimeout):
		_ = c.process.Kill()
		<-c.exited
	}
}

// tail returns the last whole lines of a file, or why it cannot.
func tail(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	_, shortErr := file.Seek(-tailBytes, io.SeekEnd)
	text, err := io.ReadAll(file)
	if err != nil {
		return err.Error()
	}
	text = bytes.TrimSpace(text)
	if shortErr == nil {
		text = text[bytes.IndexByte(text, '\n')+1:]
	}
	return string(text)
}
