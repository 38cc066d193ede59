//go:build linux

package main

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
)

// decode runs a command, and reads what it prints as JSON.
func (u *user) decode(into any, arguments ...string) {
	u.t.Helper()
	must(u.t, json.Unmarshal([]byte(u.storm(arguments...).Expect(0).Stdout()), into))
}

func (u *user) printsExactly(want string, arguments ...string) {
	u.t.Helper()
	if got := u.storm(arguments...).Expect(0).Stdout(); got != want {
		u.t.Errorf("%q printed:\n%s\nwant:\n%s", arguments, got, want)
	}
}

func TestCommandsOnARunningTopology(t *testing.T) {
	u := newUser(t)
	chatty, err := workspace.Build(t.Context(), "cmd/storm/testdata/chatty")
	must(t, err)
	u.storm("dev", "--supervisors", "1", "-c", "task.heartbeat.frequency.secs=0.1").Await(ready)
	u.printsExactly("[]\n", "list", "--json")
	u.storm("jar", chatty, "chatty", "talk").Expect(0)
	u.storm("jar", chatty, "chatty", "tell$(id)").Expect(0)
	u.awaitOutput(`"numbers":"newer"`, "get-errors", "talk")
	for name, check := range map[string]func(*user){
		"json": checkJSON, "monitor": checkMonitor, "set_log_level": checkLogLevels, "shell": checkShell, "completion": checkCompletion,
	} {
		t.Run(name, func(t *testing.T) {
			inner := *u
			inner.t = t
			check(&inner)
		})
	}
}

func checkJSON(u *user) {
	var topologies []struct {
		Name, Status   string
		Tasks, Workers int
	}
	u.decode(&topologies, "list", "--json")
	if got := fmt.Sprint(topologies); got != "[{talk ACTIVE 3 1} {tell$(id) ACTIVE 3 1}]" {
		u.t.Errorf("list gave %s", got)
	}
	var reports []struct {
		Component, Error string
		Time             time.Time
		Port             int
	}
	u.decode(&reports, "get-errors", "talk", "--json")
	if len(reports) != 2 || reports[1].Component != "numbers" || reports[1].Error != "older" || reports[1].Time.IsZero() || reports[1].Port == 0 {
		u.t.Errorf("get-errors gave %v", reports)
	}
	u.storm("get-errors", "none", "--json").Expect(1, "none is not alive")
	u.storm("version", "--json").Expect(0, `"storm":"2.8.8"`)
}

func checkMonitor(u *user) {
	u.printsExactly("Available components for talk :\n------------------\nnumbers\nsink\n------------------\nPlease use -m to specify one component\n",
		"monitor", "talk")
	watch := func(pattern string, flags ...string) {
		u.t.Helper()
		monitor := u.storm(append([]string{"monitor", "talk", "-m", "numbers", "-i", "0.2"}, flags...)...)
		testenv.Eventually(u.t, "monitor to print "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(monitor.Stdout()) })
		monitor.Signal(syscall.SIGINT)
		monitor.Expect(0)
	}
	const row = `talk\tnumbers\t1\tdefault\t`
	watch(`^topology\tcomponent\tparallelism\tstream\ttime-diff ms\temitted\tthroughput \(Kt/s\)\n` + row + `0\t\d+\t0\.0\n` +
		`(.*\n)*` + row + `[1-9]\d*\t[1-9]\d*\t0\.\d*[1-9]\n`)
	watch(`"watch":"transferred","count":\d*[02468],"per_second":[1-9]`, "-w", "transferred", "--json")
	u.storm("monitor", "talk", "-m", "nope").Expect(1, "component: nope not found", `"sink"`)
	u.storm("monitor", "talk", "-m", "numbers", "-s", "nope", "-i", "0.1").Expect(1, "stream: nope not found", `"default"`)
	u.storm("monitor", "none").Expect(1, "not alive")
}

func checkLogLevels(u *user) {
	logs, err := filepath.Glob(filepath.Join(u.dir, "dev/logs/workers-artifacts/talk-*/*/worker.log"))
	if len(logs) != 1 {
		u.t.Fatalf("found the logs %q, %v", logs, err)
	}
	read := func() string {
		text, err := os.ReadFile(logs[0])
		must(u.t, err)
		return string(text)
	}
	// awaitLines waits until the log gains lines that match pattern.
	awaitLines := func(pattern string) {
		u.t.Helper()
		start := len(read())
		testenv.Eventually(u.t, "the log to show "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(read()[start:]) })
	}
	const quiet, talkative = `msg=shout.*\n.*msg=shout`, `level=DEBUG msg=whisper component=numbers`
	awaitLines(quiet)
	u.printsExactly("ROOT=INFO\n", "set_log_level", "talk")
	u.printsExactly("Log config is sent for topology talk\nROOT=DEBUG\n", "set_log_level", "-l", "root=debug", "talk")
	awaitLines(talkative)
	u.storm("set_log_level", "talk", "-l", "numbers=WARN:600").Expect(0, "ROOT=DEBUG\nnumbers=WARN until 2")
	awaitLines(quiet)
	u.storm("set_log_level", "talk", "-l", "numbers=OFF:1").Expect(0)
	awaitLines(talkative)
	u.awaitOutput(`^ROOT=DEBUG\n$`, "set_log_level", "talk")
	u.storm("set_log_level", "talk", "-r", "ROOT").Expect(0, "ROOT=INFO\n")
	awaitLines(quiet)

	u.storm("set_log_level", "talk", "-l", "com.example=INFO", "-l", "sink=LOUD", "-l", "ROOT=OFF").
		Expect(1, `no logger "com.example"`, `"LOUD" is not a level`)
	u.printsExactly("ROOT=INFO\n", "set_log_level", "talk")
	u.storm("set_log_level", "none", "-r", "ROOT").Expect(1, "none is not alive")
}

func checkShell(u *user) {
	folder := filepath.Join(u.dir, "my scripts")
	must(u.t, os.Mkdir(folder, 0o755))
	u.write("my scripts/bolt.py", "pass")
	shell := u.storm("shell", folder, "-c", "own.key=1", "--", "sh", "-c", `printf '%s\n' "$@"; exit 3`, "sh", "--a b").Expect(3)
	location, found := strings.CutPrefix(shell.Stdout(), fmt.Sprintf("--a b\n127.0.0.1\n%d\n", u.nimbusPort))
	if !found {
		u.t.Fatalf("the command was given %q", shell.Stdout())
	}
	upload, err := zip.OpenReader(strings.TrimSuffix(location, "\n"))
	must(u.t, err)
	defer upload.Close()
	if text, err := fs.ReadFile(upload, "resources/bolt.py"); string(text) != "pass" {
		u.t.Errorf("the upload holds %q, %v", text, err)
	}
	u.storm("shell", "missing", "true").Expect(1, "missing")
	u.storm("shell", folder, "no-such-command").Expect(1, "no-such-command")
}

func checkCompletion(u *user) {
	for line, want := range map[string]string{
		"kill t": "talk\n", "kill talk ": "", "activate x": "", "activate talk ": "", "get-errors ": "talk\n", "set_log_level ": "talk\n",
		"monitor talk -m s": "sink\n", "localconfvalue nimbus.see": "nimbus.seeds\n",
		fmt.Sprintf("kill -c nimbus.thrift.port=%d ", testenv.FreePort(u.t)): "",
	} {
		u.printsExactly(want+":4\n", append([]string{"__complete"}, strings.Split(line, " ")...)...)
	}
	u.storm("completion", "bash").Expect(0, "__complete")
}
