//go:build linux

package test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/testenv"
)

// startShop runs the probe's shop with a worker on each of two supervisors, and returns those workers.
func (o *operator) startShop(args ...string) []nodeapi.Worker {
	o.Helper()
	o.succeeds(o.probe("shop", append(args, "-c", "topology.workers=2")...))
	o.awaitAcks("shop", 100)
	workers := o.info("shop").Workers("orders")
	if len(workers) != 2 || workers[0].Host == workers[1].Host {
		o.Fatalf("the spouts run on %v", workers)
	}
	return workers
}

func TestDescribeNamesTheSlowBoltAndTheFailingOne(t *testing.T) {
	o := startCluster(t, 1, 1)
	o.startShop()
	wanted := regexp.MustCompile(`(?ms)^Bottleneck: enrich$.*^failed by fraud-check .*^seen +parse .*^fraud-check .*cannot score an order`)
	o.eventually("the description", func() bool { return wanted.MatchString(o.succeeds(o.storm("describe", "shop"))) })

	o.succeeds(o.storm("deactivate", "shop"))
	o.eventually("an idle topology to have no bottleneck", func() bool { return !strings.Contains(o.succeeds(o.storm("describe", "shop")), "Bottleneck") })
	o.mentions(o.fails(o.storm("describe", "absent")), "absent")
}

func TestLogsFollowEveryNodeHeedTheLevelAndOutliveTheTopology(t *testing.T) {
	o := startConfigured(t, config.Config{config.LogFormat.Name: "json"}, 1, 1)
	workers := o.startShop("--remark", "\x1b[2J")
	following := testenv.StartCommand(t, o.storm("logs", "shop", "-f", "-n", "0"))
	awaitFromEach := func(text string) {
		t.Helper()
		for _, w := range workers {
			line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(w.String()) + ` \| \{.*` + text)
			o.eventually(text+" from "+w.String(), func() bool { return line.MatchString(following.Stdout()) })
		}
	}
	awaitFromEach("took an order")
	if strings.Contains(following.Stdout(), "looked closely") {
		t.Error("debug lines are logged from the start")
	}
	o.succeeds(o.storm("set_log_level", "shop", "-l", "ROOT=DEBUG:600"))
	awaitFromEach("looked closely")
	following.Signal(os.Interrupt)
	following.Wait()

	o.succeeds(o.storm("kill", "shop", "-w", "0"))
	o.awaitNoTrace()
	kept := o.succeeds(o.storm("logs", "shop", "--no-prefix", "-n", "3", "--worker", workers[1].String()))
	o.equal("lines", strings.Count(kept, "\n"), 3)
	for line := range strings.Lines(kept) {
		o.equal(line+" is JSON", json.Valid([]byte(line)), true)
	}
	o.mentions(o.fails(o.storm("logs", "absent")), "absent", "storm list")
}

func TestTapAndProfileReachTheWorkersOfTwoSupervisors(t *testing.T) {
	o := startCluster(t, 1, 1)
	workers := o.startShop()

	tap := testenv.StartCommand(t, o.storm("tap", "shop", "orders", "--json", "--rate", "50"))
	for _, e := range o.info("shop").Executors {
		if e.Component == "orders" {
			tap.Await(fmt.Sprintf(`"component":"orders","task":%d,"stream":"default","values":{"order":`, e.Tasks.First))
		}
	}
	received := o.succeeds(o.storm("tap", "shop", "store", "-n", "3"))
	o.equal("tuples", strings.Count(received, `"remark":"gift wrap"`), 3)
	o.mentions(received, " enrich:")
	o.mentions(o.fails(o.storm("tap", "shop", "absent")), `"absent"`, `"enrich"`)
	o.mentions(o.fails(o.storm("tap", "shop", "orders", "--stream", "absent")), `"absent"`, `"default"`)

	o.mentions(o.succeeds(o.storm("profile", "shop", "--kind", "goroutine")), "== "+workers[0].String(), "== "+workers[1].String(), `"component":"enrich"`)
	path := filepath.Join(o.Dir, "cpu.pprof")
	o.eventually("a sample with a component", func() bool {
		o.succeeds(o.storm("profile", "shop", "--seconds", "1", "-o", path))
		data, err := os.ReadFile(path)
		o.check(err)
		cpu, err := profile.ParseData(data)
		o.check(err)
		return slices.ContainsFunc(cpu.Sample, func(s *profile.Sample) bool { return len(s.Label["component"]) == 1 })
	})
}

func TestAStuckTaskIsReportedWithItsStack(t *testing.T) {
	o := startCluster(t, 1)
	o.succeeds(o.probe("hanging", "-c", "gale.task.stuck.secs=1"))
	o.mentions(o.awaitError("hanging", "main.awaitReply").Text, "stuck in one call", "troubled.go:")
	o.eventually("describe to say so", func() bool {
		described := o.succeeds(o.storm("describe", "hanging"))
		return strings.Contains(described, "Bottleneck: caller") && strings.Contains(described, "1 of 1 tasks of caller stuck")
	})
}

func TestAWorkerThatOutgrowsItsMemoryIsRestartedWithTheReason(t *testing.T) {
	o := startConfigured(t, config.Config{config.MonitorInterval.Name: 0.2}, 1)
	o.succeeds(o.probe("hoarding", "-c", "topology.worker.max.heap.size.mb=32", "-c", "topology.component.resources.onheap.memory.mb=1"))
	o.awaitError("hoarding", "topology.worker.max.heap.size.mb")
	o.eventually("a second worker", func() bool { return strings.Count(o.logs(), "started a worker") > 1 })
}

func bytesBelow(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // files come and go
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			total += info.Size()
		}
		return nil
	})
	return total
}

func TestAFloodOfLogsStaysNearTheCap(t *testing.T) {
	const limit = 5 << 20
	o := startConfigured(t, config.Config{config.AllLogsMB.Name: limit >> 20, config.LogCleanupInterval.Name: 0.1}, 1)
	logs := filepath.Join(o.Supervisors[0].Dir, "logs", "workers-artifacts")
	abandoned := filepath.Join(logs, "gone-1-1", "6700", nodeapi.LogName)
	o.check(os.MkdirAll(filepath.Join(logs, "half-made-1-1"), 0o750))
	o.check(os.MkdirAll(filepath.Dir(abandoned), 0o750))
	o.check(os.WriteFile(abandoned, make([]byte, limit/2), 0o600))

	o.succeeds(o.probe("flooding"))
	o.awaitAcks("flooding", 8*limit/20_000)
	o.succeeds(o.storm("deactivate", "flooding"))
	o.eventually("the logs to fit", func() bool { return bytesBelow(logs) <= limit })
	if _, err := os.Stat(abandoned); !os.IsNotExist(err) {
		t.Errorf("the oldest log was kept: %v", err)
	}
	o.mentions(o.succeeds(o.storm("logs", "flooding", "-n", "20")), "xxxxxxxx")
}

func TestAFullDiskForLogsStopsNoTuples(t *testing.T) {
	o := startCluster(t, 1)
	o.succeeds(o.probe("steady"))
	o.awaitFlow(1)
	info := o.info("steady")
	log := filepath.Join(o.Supervisors[0].Dir, "logs", "workers-artifacts", info.ID, strconv.Itoa(info.Executors[0].Port), nodeapi.LogName)
	o.check(os.Rename(log, log+".1"))
	o.check(os.Symlink("/dev/full", log))
	defer os.Remove(log) // the logs of a failed test are read
	o.check(o.workers()[0].Signal(syscall.SIGKILL))
	var writers []int
	o.eventually("the next worker to write to the full disk", func() bool {
		writers = pidsOf(o.workers())
		return slices.ContainsFunc(writers, func(pid int) bool {
			target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/1", pid))
			return target == "/dev/full"
		})
	})
	o.awaitFlow(1)
	o.equal("the worker", pidsOf(o.workers()), writers)
}
