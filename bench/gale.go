package main

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"slices"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// galeSystem is nimbus and one supervisor, with default settings.
type galeSystem struct {
	*bench
	cluster *cluster.Cluster
	bundle  string
}

func (b *bench) startGale(ctx context.Context, slots []int) (*galeSystem, error) {
	bundle, err := b.workspace.Build(ctx, "bench/jobs")
	if err != nil {
		return nil, err
	}
	c, err := b.workspace.Start(ctx, cluster.Options{Slots: slots}, slog.New(slog.DiscardHandler))
	return &galeSystem{b, c, bundle}, err
}

func (g *galeSystem) submit(ctx context.Context, j job, meterDir string) (kill func() error, err error) {
	args := slices.Concat([]string{g.bundle, j.definition, "job", "--meter", meterDir, "-c", fmt.Sprint("topology.workers=", j.workers)}, j.args)
	if input, reads := g.inputs[j.definition]; reads {
		args = append(args, "--input", input)
	}
	return func() error {
		if err := execute(g.cluster.Storm(ctx, "kill", "job", "-w", "0")); err != nil {
			return err
		}
		return testenv.Poll(ctx, func() bool {
			workers, err := g.cluster.Workers()
			return err == nil && len(workers) == 0
		})
	}, execute(g.cluster.Storm(ctx, "jar", args...))
}

func (g *galeSystem) daemons() (pids []int, err error) {
	processes, err := cluster.Processes(g.cluster.Dir)
	for _, p := range processes {
		if p.Args[1] == "nimbus" || p.Args[1] == "supervisor" {
			pids = append(pids, p.PID)
		}
	}
	return pids, err
}

func (g *galeSystem) close() error { return g.cluster.Close() }

// execute runs a command, whose output matters only if it fails.
func execute(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
