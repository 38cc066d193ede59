//go:build linux

package test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// checkpoints is the coordinator's latest report, which is empty until it has made one.
func (o *operator) checkpoints(name string) stats.Checkpoints {
	o.Helper()
	for _, executor := range o.info(name).Executors {
		if reported := executor.Stats[1].Checkpoints; reported != nil {
			return *reported
		}
	}
	return stats.Checkpoints{}
}

// awaitCommitAfter returns once a later run than the given one has committed twice, and so is well under way.
func (o *operator) awaitCommitAfter(name string, run int64) (latest stats.Checkpoints) {
	o.Helper()
	defer func() {
		if o.Failed() {
			o.Logf("the coordinator last reported %+v", latest)
		}
	}()
	o.eventually("a new run", func() bool {
		latest = o.checkpoints(name)
		return latest.Run > run
	})
	restored := latest.Last
	o.eventually("two commits", func() bool {
		latest = o.checkpoints(name)
		return latest.Last >= restored+2
	})
	return latest
}

// linesIn counts the lines of the files that match a pattern.
func (u user) linesIn(pattern string) (lines int) {
	u.Helper()
	paths, err := filepath.Glob(pattern)
	u.check(err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		u.check(err)
		lines += bytes.Count(text, []byte("\n"))
	}
	return lines
}

func TestWordCountIsExactThroughKillsAReplaceAndARescale(t *testing.T) {
	o := startCluster(t, 2, 2)
	random := rand.New(rand.NewPCG(3, 4))
	var text []byte
	want := map[string]int{}
	for range 200_000 {
		for range 8 {
			word := fmt.Sprint("w", random.IntN(20_000))
			want[word]++
			text = append(text, word+" "...)
		}
		text = append(text, '\n')
	}
	input, output := filepath.Join(o.Dir, "input"), filepath.Join(o.Dir, "counts")
	o.check(os.WriteFile(input, text, 0o600))

	// Queues of one tuple make the count slow enough for every fault to find it under way, which each wait for commits proves.
	const queue = "topology.executor.receive.buffer.size"
	submit := []string{
		o.build("examples"), "wordcount", "wc", "--input", input, "--output", output,
		"-c", "topology.workers=3", "-c", "topology.state.checkpoint.interval.ms=50", "-c", queue + "=1",
	}
	o.succeeds(o.storm("jar", submit...))
	status := o.awaitCommitAfter("wc", 0)
	for _, slot := range o.assignment("wc").Workers {
		before := o.workers()
		victim := before[slices.IndexFunc(before, func(w cluster.Worker) bool { return w.WorkerID == slot.ID() })]
		o.check(victim.Signal(syscall.SIGKILL))
		status = o.awaitCommitAfter("wc", status.Run)
		for _, worker := range o.workers() {
			o.equal("kept its process", slices.Contains(pidsOf(before), worker.PID), worker.WorkerID != slot.ID())
		}
	}
	o.succeeds(o.storm("jar", append(submit, "--replace")...))
	status = o.awaitCommitAfter("wc", status.Run)
	if maps.Equal(o.readCounts(output+"/*.tsv"), want) {
		t.Fatal("the count had finished before the rescale")
	}

	o.succeeds(o.storm("rebalance", "wc", "-n", "2", "-e", "count=5", "-c", queue+"=4096"))
	o.eventually("the rescale", func() bool { return len(o.assignment("wc").Workers) == 2 && o.checkpoints("wc").Run > status.Run })
	o.eventually("exact counts", func() bool { return maps.Equal(o.readCounts(output+"/*.tsv"), want) })

	o.succeeds(o.storm("kill", "wc"))
	o.awaitNoTrace()
	o.equal("files", o.list(output), []string{"count-0.tsv", "count-1.tsv", "count-2.tsv", "count-3.tsv", "count-4.tsv"})
	o.equal("lines", o.linesIn(output+"/*.tsv"), len(want))
	if !maps.Equal(o.readCounts(output+"/*.tsv"), want) {
		t.Error("the counts changed after they had been right")
	}
}

func TestATopologyWhoseStateIsGoneWaitsAndNamesTheHosts(t *testing.T) {
	o := startCluster(t, 1, 1)
	input := filepath.Join(o.Dir, "input")
	o.check(os.WriteFile(input, []byte("a b\n"), 0o600))
	o.succeeds(o.storm("jar", o.build("examples"), "wordcount", "wc", "--input", input, "--output", filepath.Join(o.Dir, "counts")))
	o.eventually("a checkpoint", func() bool { return o.checkpoints("wc").Last > 0 })

	worker := o.workers()[0]
	o.check(worker.Signal(syscall.SIGSTOP))
	for _, node := range o.Supervisors {
		o.check(node.Signal(syscall.SIGSTOP)) // or it might repair the other's copy
	}
	for _, node := range o.Supervisors {
		o.check(os.Rename(filepath.Join(node.LocalDir, "supervisor", "state"), filepath.Join(node.LocalDir, "away")))
	}
	for _, node := range o.Supervisors {
		o.check(node.Signal(syscall.SIGCONT))
	}
	o.check(worker.Signal(syscall.SIGKILL))

	var status stats.Checkpoints
	o.eventually("the loss to be reported", func() bool {
		status = o.checkpoints("wc")
		return len(status.Starting) > 0 && len(status.Problems) > 0
	})
	o.mentions(status.Problems[0], "cannot restore", o.Supervisors[0].Host, o.Supervisors[1].Host)
	o.equal("counts as progress", status.Restoring, false)

	returning := o.Supervisors[0].LocalDir
	kept, err := filepath.Glob(filepath.Join(returning, "away", "wc", "*"))
	o.check(err)
	home := filepath.Join(returning, "supervisor", "state", "wc", filepath.Base(kept[0]))
	o.check(os.CopyFS(home, os.DirFS(kept[0])))
	o.eventually("the topology to run again", func() bool {
		status = o.checkpoints("wc")
		return status.Last > 0 && len(status.Starting) == 0 && len(status.Problems) == 0
	})
}

func TestALocalWordCountGoesOnFromItsFolderButOnlyInTheSameFile(t *testing.T) {
	t.Parallel()
	u := user{t}
	dir := u.ownFolder()
	input, output := filepath.Join(dir, "input"), filepath.Join(dir, "counts")
	command := func(output string, more ...string) *exec.Cmd {
		arguments := []string{"wordcount", "--input", input, "--output", output, "--gale-state", filepath.Join(dir, "state")}
		return exec.CommandContext(u.deadline(), u.build("examples"), append(arguments, more...)...)
	}
	countUntilSaved := func(output string, more ...string) *testenv.Command {
		started := command(output, more...)
		running := testenv.StartCommand(t, started)
		u.eventually("the counts", func() bool { return maps.Equal(u.readCounts(output+"/*.tsv"), map[string]int{"a": 2, "b": 1}) })
		u.check(started.Process.Signal(os.Interrupt))
		return running
	}
	u.check(os.WriteFile(input, []byte("a b\na\n"), 0o600))
	countUntilSaved(output).Expect(0, "local mode")
	u.mentions(u.fails(command(output+"2")), "other parameters", "--resume")
	u.mentions(u.fails(command(output, "name")), "--gale-state is for local mode")

	// The new counts can only come from the folder, since the spout refuses a file that has changed.
	u.check(os.WriteFile(input, []byte("c d\nc\n"), 0o600))
	countUntilSaved(output+"2", "--resume").Expect(1, "is not the file whose words are in the counts")
}
