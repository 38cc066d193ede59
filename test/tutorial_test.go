//go:build linux

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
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

	// Free ports stand in for the default ones.
	port := func() int { return testenv.FreePort(t) }
	r.write("conf.yaml", fmt.Sprintf("ui.port: 0\nlogviewer.port: 0\ngale.nimbus.http.port: 0\n"+
		"storm.zookeeper.port: %d\nnimbus.thrift.port: %d\nsupervisor.slots.ports: [%d, %d, %d]\n",
		port(), port(), port(), port(), port()))
	r.write("storm", "#!/bin/sh\nexec \"$STORM\" \"$@\" --config \"$CONF\"\n")
	r.environment = append(testenv.EnvironWithSettings(t, ""), "GALE="+clone, "PATH="+r.dir+":"+os.Getenv("PATH"),
		"STORM="+u.build("cmd/storm"), "CONF="+filepath.Join(r.dir, "conf.yaml"))

	// With these sums, go get needs no checksum database.
	sums, err := os.ReadFile(filepath.Join(clone, "go.sum"))
	u.check(err)
	r.write("go.sum", string(sums))
	r.environment = append(r.environment, "GOWORK=off")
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

// leaveRunning starts a command and waits until it prints want. The result presses Ctrl-C, and returns its status.
func (r *reader) leaveRunning(prefix, want string) (interrupt func() int) {
	r.Helper()
	command := r.command(prefix)
	signalGroup := func(signal syscall.Signal) error { return syscall.Kill(-command.Process.Pid, signal) }
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return signalGroup(syscall.SIGKILL) }
	running := testenv.StartCommand(r, command)
	running.Await(want)
	return func() int {
		r.check(signalGroup(syscall.SIGINT))
		return running.Wait()
	}
}

func TestTheTutorialWorksAsPrinted(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.succeeds(r.command("go mod init"))
	r.succeeds(r.command("go mod edit"))
	r.write("main.go", r.find("(?s)```go\n(.*?)```"))
	r.succeeds(r.command("go get"))

	stopCluster := r.leaveRunning("storm dev", "The cluster is ready")
	r.succeeds(r.command("storm jar"))
	r.mentions(r.succeeds(r.command("storm list")), r.find(`(?m)^(coast +ACTIVE +6 +3 )`))
	r.leaveRunning("storm logs", "new record")()
	r.succeeds(r.command("storm kill"))
	r.eventually("the topology to go", func() bool { return strings.Contains(r.succeeds(r.command("storm list")), "No topologies") })
	r.equal("status of storm dev", stopCluster(), 0)
	r.leftNothingRunning(r.dir)

	// Compiling first leaves the wait for the topology alone. Go run's status after Ctrl-C is its own.
	compile := exec.CommandContext(r.deadline(), "go", "run", ".", "--help")
	compile.Dir, compile.Env = r.dir, r.environment
	r.mentions(r.succeeds(compile), "watch")
	r.leaveRunning("go run . watch", "new record")()
}

func TestTheTutorialsStreamWorksAsPrinted(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.succeeds(r.command("storm new"))
	r.dir = filepath.Join(r.dir, "shops")
	program, err := os.ReadFile(filepath.Join(r.dir, "main.go"))
	r.check(err)
	r.mentions(string(program), r.find("(?s)```go\n(var revenue.*?)```"))

	printed := testenv.StartCommand(t, r.command("go run . --window")).Expect(0).Stdout()
	promised := r.find("(?s)```\n(totals: .*?)```")
	r.equal("the totals", slices.Sorted(strings.Lines(printed)), slices.Sorted(strings.Lines(promised)))
}
