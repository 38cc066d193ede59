package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// patience bounds each wait: one process does the work of every machine.
const patience = 3 * time.Minute

var errReassigned = errors.New("nimbus reassigned workers that were alive")

// A trial fills a cluster, watches it, and asks of it what operators do.
type trial struct {
	options
	daemons *cluster.Cluster
	fleet   *fleet
	out     io.Writer
	nimbus  *thriftapi.Client
	state   *zkstate.Client
}

func (t *trial) run(ctx context.Context, log *slog.Logger) (err error) {
	if t.nimbus, err = thriftapi.Dial(ctx, t.daemons.Config); err != nil {
		return err
	}
	defer t.nimbus.Close()
	if t.state, err = zkstate.Connect(ctx, t.daemons.Config, log); err != nil {
		return err
	}
	defer t.state.Close()
	for _, step := range []func(context.Context) error{t.join, t.submit, t.watch, t.describe, t.kill} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	_, peakMB, err := t.nimbusUsage()
	t.print("nimbus's peak resident memory", "%d MB", peakMB)
	return err
}

func (t *trial) print(what, format string, figures ...any) {
	fmt.Fprintf(t.out, "%-56s %s\n", what, fmt.Sprintf(format, figures...))
}

func await(ctx context.Context, what string, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := testenv.Poll(ctx, holds); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

func (t *trial) join(ctx context.Context) error {
	supervisors := make([]zkstate.Supervisor, t.Supervisors)
	for number := range supervisors {
		supervisors[number] = newSupervisor(number, (t.Workers+t.Supervisors-1)/t.Supervisors)
	}
	for group := range slices.Chunk(supervisors, (t.Supervisors+t.Readers-1)/t.Readers) {
		t.fleet.addSupervisors(group)
	}
	return await(ctx, "the supervisors to register", func() bool {
		listed, err := t.nimbus.Cluster(ctx)
		return err == nil && len(listed.Supervisors) == t.Supervisors
	})
}

func nameOf(topology int) string { return fmt.Sprint("topology", topology) }

// submit starts each topology once those before it run.
func (t *trial) submit(ctx context.Context) error {
	location, err := t.upload(ctx)
	if err != nil {
		return err
	}
	var assigned, beating time.Duration
	workers := t.Workers / t.Topologies
	for i := range t.Topologies {
		start := time.Now()
		if err := t.nimbus.Submit(ctx, submission(nameOf(i), location, workers, t.Tasks/t.Topologies)); err != nil {
			return err
		}
		assigned = max(assigned, time.Since(start))
		if err := t.checkAssignments(ctx, i+1); err != nil {
			return err
		}
		if err := await(ctx, "the workers to report", func() bool { return t.fleet.beating.Load() >= int64((i+1)*workers) }); err != nil {
			return err
		}
		beating = max(beating, time.Since(start))
	}
	t.print("submit → assigned, slowest", "%v", assigned.Round(time.Millisecond))
	t.print("submit → every worker has reported, slowest", "%v", beating.Round(time.Millisecond))
	return nil
}

// upload sends a bundle with a stand-in for an executable, which nobody runs.
func (t *trial) upload(ctx context.Context) (location string, _ error) {
	const usualBytes = 10 << 20
	program, path := filepath.Join(t.daemons.Dir, "program"), filepath.Join(t.daemons.Dir, "bundle")
	if err := os.WriteFile(program, make([]byte, usualBytes), 0o600); err != nil {
		return "", err
	}
	if err := bundle.Pack(path, bundle.Contents{Executables: map[string]string{platform: program}}); err != nil {
		return "", err
	}
	return t.nimbus.Upload(ctx, path, nil)
}

func submission(name, location string, workers, tasks int) thriftapi.Submission {
	code, share := graph.Code{Language: graph.Go}, float64(workers)/float64(tasks)
	return thriftapi.Submission{
		Name: name, Location: location, Config: config.Config{
			config.Workers.Name: workers, config.ComponentCPU.Name: workerCPU * share, config.OnHeapMB.Name: workerMB * share,
		},
		Topology: &graph.Topology{Definition: "simulated", Components: []graph.Component{
			{ID: "source", Spout: true, Code: code, Parallelism: workers, Streams: []graph.Stream{{ID: "default", Fields: []string{"key"}}}},
			{ID: "sink", Code: code, Parallelism: tasks - workers, Inputs: []graph.Input{
				{Source: "source", Stream: "default", Grouping: graph.Fields, Fields: []string{"key"}},
			}},
		}},
	}
}

// checkAssignments fails unless ZooKeeper has that many topologies, each fully assigned, and only once.
func (t *trial) checkAssignments(ctx context.Context, topologies int) error {
	if err := t.state.Sync(ctx); err != nil {
		return err
	}
	stored, err := t.state.Cluster(ctx)
	if err != nil {
		return err
	}
	if len(stored.Topologies) != topologies {
		return fmt.Errorf("%d of %d topologies are recorded", len(stored.Topologies), topologies)
	}
	for _, topology := range stored.Topologies {
		switch a := topology.Assignment; {
		case a.Generation > 1:
			return fmt.Errorf("%w: the assignment of %s has changed %d times", errReassigned, topology.ID, a.Generation-1)
		case len(a.Workers) != t.Workers/t.Topologies || a.Tasks() != t.Tasks/t.Topologies:
			return fmt.Errorf("%s has only %d workers and %d tasks", topology.ID, len(a.Workers), a.Tasks())
		}
	}
	return nil
}

func (t *trial) watch(ctx context.Context) error {
	cpuBefore, _, err := t.nimbusUsage()
	if err != nil {
		return err
	}
	start := time.Now()
	for end := time.After(t.Duration); end != nil; {
		select {
		case <-t.state.RecordsChanged():
		case <-end:
			end = nil
		case <-ctx.Done():
		}
		if err := t.checkAssignments(ctx, t.Topologies); err != nil {
			return err
		}
	}
	cpuAfter, _, err := t.nimbusUsage()
	t.print(fmt.Sprint("workers reassigned in ", t.Duration), "%d", t.fleet.started.Load()-int64(t.Workers))
	t.print("nimbus's CPU meanwhile", "%.1f%% of a core", 100*(cpuAfter-cpuBefore)/time.Since(start).Seconds())
	return err
}

func (t *trial) describe(ctx context.Context) error {
	start := time.Now()
	info, err := t.nimbus.TopologyInfoByName(ctx, nameOf(0))
	if err != nil {
		return err
	}
	took, reported := time.Since(start), 0
	for _, executor := range info.Executors {
		reported += len(executor.Stats)
	}
	if tasks := t.Tasks / t.Topologies; reported != tasks {
		return fmt.Errorf("nimbus has the statistics of %d tasks of %d", reported, tasks)
	}
	t.print(fmt.Sprintf("topology info, %d tasks", reported), "%v", took.Round(time.Millisecond))
	return nil
}

func (t *trial) kill(ctx context.Context) error {
	start := time.Now()
	if err := t.nimbus.Kill(ctx, nameOf(0), nil); err != nil {
		return err
	}
	err := await(ctx, "the killed topology to go", func() bool {
		stored, err := t.state.Cluster(ctx)
		return err == nil && stored.ByName(nameOf(0)) == nil
	})
	if err != nil {
		return err
	}
	t.print("kill → drained and removed", "%v", time.Since(start).Round(time.Millisecond))
	return t.checkAssignments(ctx, t.Topologies-1)
}

func (t *trial) nimbusUsage() (cpuSeconds float64, peakMB uint64, _ error) {
	process, err := procfs.NewProc(t.daemons.Nimbus.PID())
	if err != nil {
		return 0, 0, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	return stat.CPUTime(), status.VmHWM >> 20, errors.Join(statErr, statusErr)
}
