//go:build linux

package test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

// A reader follows the tutorial: its commands, as printed, in a folder of their own.
type reader struct {
	user
	tutorial, dir string
	environment   []string
}

func newReader(t *testing.T) *reader {
	u := user{t}
	clone, err := filepath.Abs("..")
	u.check(err)
	tutorial, err := os.ReadFile(filepath.Join(clone, "docs", "tutorial.md"))
	u.check(err)
	r := &reader{user: u, tutorial: string(tutorial), dir: u.ownFolder()}

	// Free ports stand in for the default ones. The script also keeps the developer's own storm.yaml out.
	port := func() int { return testenv.FreePort(t) }
	r.write("conf.yaml", fmt.Sprintf("storm.zookeeper.port: %d\nnimbus.thrift.port: %d\nsupervisor.slots.ports: [%d, %d, %d]\n",
		port(), port(), port(), port(), port()))
	r.write("storm", "#!/bin/sh\nexec \"$STORM\" \"$@\" --config \"$CONF\"\n")
	r.environment = append(os.Environ(), "GALE="+clone, "PATH="+r.dir+":"+os.Getenv("PATH"),
		"STORM="+u.build("cmd/storm"), "CONF="+filepath.Join(r.dir, "conf.yaml"))

	// In place of go mod tidy, which would ask the network for the dependencies' own test dependencies.
	sums, err := os.ReadFile(filepath.Join(clone, "go.sum"))
	u.check(err)
	r.write("go.sum", string(sums))
	r.environment = append(r.environment, "GOFLAGS=-mod=mod", "GOWORK=off")
	return r
}

func (r *reader) write(name, text string) {
	r.Helper()
	r.check(os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o700))
}

func (r *reader) find(pattern string) string {
	r.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(r.tutorial)
	if match == nil {
		r.Fatalf("nothing in the tutorial matches %s", pattern)
	}
	return match[1]
}

// command returns the tutorial's command that starts with prefix.
func (r *reader) command(prefix string) *exec.Cmd {
	r.Helper()
	command := exec.CommandContext(r.deadline(), "sh", "-c", "exec "+r.find(`(?m)^(`+regexp.QuoteMeta(prefix)+`.*)$`))
	command.Dir, command.Env = r.dir, r.environment
	return command
}

// leaveRunning starts a command and waits until it prints want. The result presses Ctrl-C, and waits for its end.
func (r *reader) leaveRunning(prefix, want string) (interrupt func() error) {
	r.Helper()
	output, err := os.CreateTemp(r.dir, "output-")
	r.check(err)
	defer output.Close()
	command := r.command(prefix)
	command.Stdout, command.Stderr, command.SysProcAttr = output, output, &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	testenv.Tether(command)
	r.check(command.Start())
	interrupt = sync.OnceValue(func() error {
		return errors.Join(syscall.Kill(-command.Process.Pid, syscall.SIGINT), command.Wait())
	})
	var printed []byte
	r.Cleanup(func() {
		_ = interrupt()
		if r.Failed() {
			r.Logf("%s printed:\n%s", prefix, printed)
		}
	})
	r.eventually(prefix+" to print "+want, func() bool {
		printed, _ = os.ReadFile(output.Name())
		return strings.Contains(string(printed), want)
	})
	return interrupt
}

func TestTheTutorialWorksAsPrinted(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.succeeds(r.command("go mod init"))
	r.succeeds(r.command("go mod edit"))
	r.write("main.go", r.find("(?s)```go\n(.*?)```"))

	stopCluster := r.leaveRunning("storm dev", "The cluster is ready")
	r.succeeds(r.command("storm jar"))
	r.mentions(r.succeeds(r.command("storm list")), r.find(`(?m)^(coast +ACTIVE +6 +3 )`))
	logs := filepath.Join(r.dir, r.find(`(?m)^tail -f (.*)$`))
	r.eventually("a record in a worker's log", func() bool {
		paths, _ := filepath.Glob(logs)
		return slices.ContainsFunc(paths, func(path string) bool {
			text, _ := os.ReadFile(path)
			return strings.Contains(string(text), "new record")
		})
	})
	r.succeeds(r.command("storm kill"))
	r.eventually("the topology to go", func() bool { return strings.Contains(r.succeeds(r.command("storm list")), "No topologies") })
	r.check(stopCluster())
	r.leftNothingRunning(r.dir)

	// Local mode comes last here, when most of the compiling has been done. Go run's status after Ctrl-C is its own.
	_ = r.leaveRunning("go run . watch", "new record")()
}
