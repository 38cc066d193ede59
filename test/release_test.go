//go:build linux && releases

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// releases are the commits whose clusters, bundles and programs must go on working.
var releases = []string{"e52fd6d"}

func (u user) buildRelease(commit, pkg string) string {
	u.Helper()
	executable, err := workspace.BuildRelease(u.Context(), commit, pkg)
	u.check(err)
	return executable
}

// awaitMoreAcks waits until a topology's running workers are seen to ack.
func (o *operator) awaitMoreAcks(name string) {
	o.Helper()
	least, _ := o.trees(name)
	o.eventually("more tuples of "+name+" to be acked", func() bool {
		acked, _ := o.trees(name)
		least = min(least, acked) // the count starts again with each worker
		return acked >= least+5
	})
}

// awaitNewWorkers waits until count workers run, none of which is in gone.
func (o *operator) awaitNewWorkers(count int, gone ...int) {
	o.Helper()
	o.eventually("new workers", func() bool {
		pids := pidsOf(o.workers())
		return len(pids) == count && !slices.ContainsFunc(pids, func(pid int) bool { return slices.Contains(gone, pid) })
	})
}

func TestAReleasesClusterIsUpgradedInPlace(t *testing.T) {
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			u := user{t}
			oldBundle, today := u.buildRelease(commit, "examples"), u.build("cmd/storm")
			o := startWith(t, cluster.Options{Slots: []int{2, 2}, Storm: u.buildRelease(commit, "cmd/storm")})
			o.succeeds(o.storm("jar", oldBundle, "exclaim", "old", "-c", "topology.workers=2"))
			o.awaitMoreAcks("old")
			first := pidsOf(o.workers())
			o.equal("the number of workers", len(first), 2)

			// Nimbus goes between the supervisors, so that each release's runs beside the other's.
			for _, node := range []*cluster.Node{o.Supervisors[0], o.Nimbus, o.Supervisors[1]} {
				o.check(o.Upgrade(t.Context(), node, today))
				o.awaitMoreAcks("old")
				running, err := os.Readlink(filepath.Join("/proc", strconv.Itoa(node.PID()), "exe"))
				o.check(err)
				o.equal("the daemon's executable", running, today)
			}
			o.inspect("old")
			o.equal("the workers' pids", pidsOf(o.workers()), first)
			_, failed := o.trees("old")
			o.equal("failed tuples", failed, 0)

			o.check(syscall.Kill(first[0], syscall.SIGKILL))
			o.awaitNewWorkers(2, first[0])
			o.awaitMoreAcks("old")

			second := pidsOf(o.workers())
			o.succeeds(o.storm("rebalance", "old", "-n", "3"))
			o.awaitNewWorkers(3, second...)
			o.awaitMoreAcks("old")
			o.inspect("old")

			// Each release's bundle takes the other's place, and the old one's own submitter still reaches nimbus.
			for _, bundle := range []string{o.build("examples"), oldBundle} {
				replaced := pidsOf(o.workers())
				o.succeeds(o.storm("jar", "--replace", bundle, "exclaim", "old", "-c", "topology.workers=3"))
				o.awaitNewWorkers(3, replaced...)
				o.awaitMoreAcks("old")
			}
			o.succeeds(o.storm("kill", "old"))
			o.awaitNoTrace()
		})
	}
}

// inspect checks what describe, logs and tap say of a running exclaim topology.
func (o *operator) inspect(name string) {
	o.Helper()
	o.mentions(o.succeeds(o.storm("describe", name)), name+" is ACTIVE", "words", "exclaim", "print")
	o.eventually("the log to have a word", func() bool {
		output, err := o.storm("logs", name).CombinedOutput()
		return err == nil && strings.Contains(string(output), "!!!")
	})
	o.equal("tapped tuples", strings.Count(o.succeeds(o.storm("tap", name, "exclaim", "-n", "3")), "!!!"), 3)
}

func TestAReleasesExamplesCompileAgainstTodaysCode(t *testing.T) {
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			u := user{t}
			source, err := workspace.ReleaseSource(t.Context(), commit)
			u.check(err)
			// In a module of their own they can import only what a user's program can.
			project := t.TempDir()
			u.check(os.CopyFS(project, os.DirFS(filepath.Join(source, "examples"))))
			u.check(os.CopyFS(filepath.Join(project, "starter"), os.DirFS(filepath.Join(source, "cmd/storm/internal/scaffold/starter"))))
			// The Go of one page of its manual is a program, and that of another is a test of the starter.
			u.check(os.Mkdir(filepath.Join(project, "manual"), 0o700))
			for page, file := range map[string]string{"topologies.md": "manual/main.go", "testing.md": "starter/manual_test.go"} {
				u.check(os.WriteFile(filepath.Join(project, file), testenv.CodeIn(t, filepath.Join(source, "docs", page), "go"), 0o600))
			}
			for _, name := range []string{"go.mod", "go.sum"} {
				text, err := os.ReadFile(filepath.Join(source, name))
				u.check(err)
				u.check(os.WriteFile(filepath.Join(project, name), text, 0o600))
			}
			goCommand := func(args ...string) {
				t.Helper()
				command := exec.CommandContext(u.deadline(), "go", args...)
				command.Dir = project
				u.succeeds(command)
			}
			const gale = "github.com/galestream/gale"
			goCommand("mod", "edit", "-module", "example.test/old", "-require", gale+"@v0.0.0", "-replace", gale+"="+testenv.Root())
			goCommand("build", "-mod=mod", ".", "./clickstream", "./exactlyonce", "./manual")
			goCommand("test", "-mod=mod", "./starter")
		})
	}
}
