package main

import (
	"context"
	"slices"
	"strconv"
)

// flinkSystem is a mini cluster in one JVM for each job.
type flinkSystem struct {
	*bench
	home string
}

func (b *bench) startFlink(ctx context.Context) (system, error) {
	home, err := b.buildPeer(ctx, "flink")
	return &flinkSystem{b, home}, err
}

func (f *flinkSystem) submit(_ context.Context, j job, meterDir string) (kill func() error, err error) {
	profile := "throughput"
	if j.lowLatency {
		profile = "latency"
	}
	_, kill, err = startJava(f.home, "flink", slices.Concat(tunedHeap, []string{
		"-Djava.io.tmpdir=" + f.home, "-cp", "lib/*:job.jar", "FlinkJob", j.definition, f.inputs[j.definition], meterDir, strconv.Itoa(j.workers), profile,
	})...)
	return kill, err
}

func (*flinkSystem) daemons() ([]int, error) { return nil, nil }
func (*flinkSystem) close() error            { return nil }
