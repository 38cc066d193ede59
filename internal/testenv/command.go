package testenv

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Command is a process whose output a test reads while it runs.
type Command struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	exited         chan struct{}
}

// StartCommand starts cmd. If it still runs when t ends, it is sent SIGTERM and waited for.
func StartCommand(t testing.TB, cmd *exec.Cmd) *Command {
	t.Helper()
	c := &Command{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &c.stdout, &c.stderr, Patience
	Tether(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // ProcessState says how it ended
	}()
	t.Cleanup(func() {
		c.Signal(syscall.SIGTERM)
		c.Wait()
		if t.Failed() {
			t.Logf("%s printed:\n%s", cmd, c.Output())
		}
	})
	return c
}

// Pid is the process's id.
func (c *Command) Pid() int { return c.cmd.Process.Pid }

// Signal signals the process, if it still runs.
func (c *Command) Signal(signal os.Signal) { _ = c.cmd.Process.Signal(signal) }

// Stdout is the standard output so far.
func (c *Command) Stdout() string { return c.stdout.String() }

// Output is the standard output so far, and then the standard error.
func (c *Command) Output() string { return c.stdout.String() + c.stderr.String() }

// Wait returns the exit status, or -1 after a fatal signal. Its patience allows for a compilation on a loaded machine.
func (c *Command) Wait() int {
	c.t.Helper()
	select {
	case <-c.exited:
	case <-time.After(5 * Patience):
		c.Signal(os.Kill)
		<-c.exited
		c.t.Errorf("%s did not exit", c.cmd)
	}
	return c.cmd.ProcessState.ExitCode()
}

// Expect waits for the process, and ends the test unless it exits with status, having printed each of parts.
func (c *Command) Expect(status int, parts ...string) *Command {
	c.t.Helper()
	if got := c.Wait(); got != status {
		c.t.Fatalf("%s: got status %d; want %d", c.cmd, got, status)
	}
	for _, part := range parts {
		if !strings.Contains(c.Output(), part) {
			c.t.Fatalf("%s did not print %q", c.cmd, part)
		}
	}
	return c
}

// Await returns once the process has printed part.
func (c *Command) Await(part string) {
	c.t.Helper()
	Eventually(c.t, c.cmd.String()+" to print "+part, func() bool {
		select {
		case <-c.exited:
			c.Expect(c.Wait(), part)
		default:
		}
		return strings.Contains(c.Output(), part)
	})
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// EnvironWithSettings returns this process's environment with a new home, whose storm.yaml holds settings, so that a
// child never finds the developer's own cluster. The go command keeps its caches and settings.
func EnvironWithSettings(t testing.TB, settings string) []string {
	t.Helper()
	home := t.TempDir()
	confDir := filepath.Join(home, ".storm")
	places, err := goPlaces()
	if err := errors.Join(err, os.Mkdir(confDir, 0o755), os.WriteFile(filepath.Join(confDir, "storm.yaml"), []byte(settings), 0o644)); err != nil {
		t.Fatal(err)
	}
	return slices.Concat(os.Environ(), places, []string{"HOME=" + home, "STORM_CONF_DIR=" + confDir})
}

// goPlaces pins what the go command would otherwise derive from the home folder.
var goPlaces = sync.OnceValues(func() ([]string, error) {
	output, err := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOPATH").Output()
	var places map[string]string
	if err := errors.Join(err, json.Unmarshal(output, &places)); err != nil {
		return nil, err
	}
	configDir, err := os.UserConfigDir()
	entries := []string{"XDG_CONFIG_HOME=" + configDir}
	for name, place := range places {
		entries = append(entries, name+"="+place)
	}
	return entries, err
})

// AwaitFile returns the text of a file in dir, once it exists.
func AwaitFile(t testing.TB, dir, name string) string {
	t.Helper()
	var text []byte
	Eventually(t, "the file "+name, func() bool {
		var err error
		text, err = os.ReadFile(filepath.Join(dir, name))
		return err == nil
	})
	return string(text)
}
