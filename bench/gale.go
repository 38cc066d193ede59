package main

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// galeSystem is nimbus and its supervisors, with default settings.
type galeSystem struct {
	*bench
	cluster *cluster.Cluster
	bundle  string
}

func (b *bench) startGale(ctx context.Context, slots []int) (*galeSystem, error) {
	return b.startGaleWith(ctx, cluster.Options{Slots: slots})
}

func (b *bench) startGaleWith(ctx context.Context, options cluster.Options) (*galeSystem, error) {
	bundle, err := b.workspace.Build(ctx, "bench/jobs")
	if err != nil {
		return nil, err
	}
	c, err := b.workspace.Start(ctx, options, slog.New(slog.DiscardHandler))
	return &galeSystem{b, c, bundle}, err
}

func (g *galeSystem) submit(ctx context.Context, j job, meterDir string) (kill func() error, err error) {
	args, err := g.arguments(ctx, j, meterDir)
	if err != nil {
		return nil, err
	}
	return func() error {
		if err := execute(g.cluster.Storm(ctx, "kill", j.topologyName(), "-w", "0")); err != nil {
			return err
		}
		return testenv.Poll(ctx, func() bool {
			workers, err := g.cluster.Workers()
			return err == nil && len(workers) == 0
		})
	}, execute(g.cluster.Storm(ctx, "jar", args...))
}

// topologyName keeps tracked jobs apart from checkpointed ones, whose state outlives them.
func (j job) topologyName() string {
	if j.ownName != "" {
		return j.ownName
	}
	if j.isCheckpointed {
		return "checkpointed"
	}
	return "job"
}

// arguments returns those of storm jar.
func (g *galeSystem) arguments(ctx context.Context, j job, meterDir string) ([]string, error) {
	args := []string{g.bundle, j.definition, j.topologyName(), "--meter", meterDir}
	if input, reads := g.inputs[j.definition]; reads {
		args = append(args, "--input", input)
	}
	if j.definition == "example" {
		examples, err := g.workspace.Build(ctx, "examples")
		if err != nil {
			return nil, err
		}
		args = []string{examples, "wordcount", j.topologyName(), "--input", filepath.Join(meterDir, examplePipe), "--output", meterDir}
	}
	args = append(args, "-c", fmt.Sprint("topology.workers=", j.workers))
	if j.memoryMB > 0 {
		args = append(args, "-c", fmt.Sprint(config.WorkerMemoryMB.Name, "=", j.memoryMB))
	}
	if j.isCheckpointed {
		args = append(args, "--fresh")
	}
	if j.isCheckpointed && g.Quick {
		args = append(args, "-c", config.CheckpointInterval.Name+"=100")
	}
	return slices.Concat(args, j.args), nil
}

// profile saves the workers' CPU profile of the time that a job is measured for.
func (g *galeSystem) profile(ctx context.Context, j job) error {
	seconds := fmt.Sprint(max(1, int(g.Measure.Seconds())))
	return execute(g.cluster.Storm(ctx, "profile", j.topologyName(), "--seconds", seconds, "-o", filepath.Join(g.Profiles, j.id+".pprof")))
}

func (g *galeSystem) workerPIDs() (pids []int, err error) {
	workers, err := g.cluster.Workers()
	for _, w := range workers {
		pids = append(pids, w.PID)
	}
	return pids, err
}

func (g *galeSystem) daemons() ([]int, error) {
	return []int{g.cluster.Nimbus.PID(), g.cluster.Supervisors[0].PID()}, nil
}

func (g *galeSystem) close() error { return g.cluster.Close() }

// execute runs a command, whose output matters only if it fails.
func execute(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
