//go:build linux

package test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// A demo is one run of make run's driver, in a folder of its own.
type demo struct {
	user
	*exec.Cmd
	out, tempDir string
}

// ownFolder returns a folder in the workspace. What still runs from it when the test ends is killed.
func (u user) ownFolder() string {
	u.Helper()
	dir, err := os.MkdirTemp(workspace.Dir, "test-")
	u.check(err)
	u.Cleanup(func() { u.check(errors.Join(cluster.KillAll(dir), os.RemoveAll(dir))) })
	return dir
}

// leftNothingRunning checks for processes that were started from dir.
func (u user) leftNothingRunning(dir string) {
	u.Helper()
	left, err := cluster.Processes(dir)
	u.check(err)
	u.equal("processes left", left, []cluster.Process{})
}

func prepareDemo(t *testing.T, input []byte) *demo {
	t.Helper()
	t.Parallel()
	u := user{t}
	dir := u.ownFolder()
	d := &demo{user: u, out: filepath.Join(dir, "new", "out.tsv"), tempDir: filepath.Join(dir, "tmp")}
	u.check(os.Mkdir(d.tempDir, 0o700))
	u.check(os.WriteFile(filepath.Join(dir, "in put.txt"), input, 0o600))
	d.Cmd = exec.CommandContext(u.deadline(), u.build("examples/demo"),
		"--storm", u.build("cmd/storm"), "--bundle", u.build("examples"), "--input", "in put.txt", "--out", "new/out.tsv")
	d.Dir, d.Env = dir, append(os.Environ(), "TMPDIR="+d.tempDir)
	return d
}

func (d *demo) leftNothing() {
	d.Helper()
	d.leftNothingRunning(d.tempDir)
	d.equal("temporary files left", d.list(d.tempDir), []string{})
}

func TestTheDemoCountsExactlyAndLeavesNothing(t *testing.T) {
	text, lines, want := awkwardText()
	d := prepareDemo(t, text)
	d.mentions(d.succeeds(d.Cmd), fmt.Sprintf("(%d different) in %d lines", len(want), lines), "lines/s")
	d.equal("counts", d.readCounts(d.out), want)
	d.leftNothing()
}

func TestTheDemoCountsAnEmptyFile(t *testing.T) {
	d := prepareDemo(t, nil)
	d.mentions(d.succeeds(d.Cmd), "0 words")
	table, err := os.ReadFile(d.out)
	d.check(err)
	d.equal("counts", string(table), "")
	d.leftNothing()
}

func TestTheDemoRefusesAWordThatCannotBeCounted(t *testing.T) {
	d := prepareDemo(t, make([]byte, 17<<20))
	d.mentions(d.fails(d.Cmd), "16 MiB without white space")
	d.leftNothing()
}

func TestADisturbedDemoFailsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for want, disturb := range map[string]func(*demo, cluster.Worker) error{
		"interrupt":          func(d *demo, _ cluster.Worker) error { return d.Process.Signal(os.Interrupt) },
		"might not be exact": func(_ *demo, worker cluster.Worker) error { return worker.Signal(syscall.SIGKILL) },
	} {
		t.Run(want, func(t *testing.T) {
			d := prepareDemo(t, bytes.Repeat([]byte("a\n"), 20<<20))
			running := testenv.StartCommand(t, d.Cmd)
			var workers []cluster.Worker
			d.eventually("three workers", func() bool {
				workers, _ = cluster.Workers(d.tempDir)
				return len(workers) == 3
			})
			d.check(disturb(d, workers[0]))
			running.Expect(1, want)
			d.equal("output files", d.list(filepath.Dir(d.out)), []string{})
			d.leftNothing()
		})
	}
}
