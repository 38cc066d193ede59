package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/prometheus/procfs"
)

// flinkSystem is a mini cluster in one JVM for each job, or for a job that is killed a cluster of processes.
type flinkSystem struct {
	*bench
	home       string
	hasRocksDB bool
	// pid is the process that has the job's main method.
	pid int
}

const flinkParallelism = 2

func (f *flinkSystem) submit(ctx context.Context, j job, meterDir string) (kill func() error, err error) {
	settings := f.settings(j, meterDir)
	stopCluster := func() error { return nil }
	if j.isKilled {
		settings, stopCluster, err = f.startCluster(ctx, settings, meterDir)
		if err != nil {
			return nil, err
		}
	}
	args := slices.Concat([]string{"FlinkJob", j.definition, "--meter=" + meterDir, "--input=" + f.inputs[j.definition]}, j.args, settings)
	var stop func() error
	f.pid, stop, err = f.java("flink", heapFor(j), meterDir, args...)
	if err != nil {
		return nil, errors.Join(err, stopCluster())
	}
	return func() error { return errors.Join(stop(), stopCluster()) }, nil
}

func (f *flinkSystem) java(name string, heap []string, tempDir string, args ...string) (pid int, stop func() error, err error) {
	return startJava(f.home, name, slices.Concat(heap, []string{
		"-Djava.io.tmpdir=" + tempDir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", "lib/*:job.jar",
		"--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
	}, args)...)
}

// heapFor gives a job whose memory is fixed a quarter of it as heap. RocksDB has half, and the JVM's own needs take the rest.
func heapFor(j job) []string {
	switch {
	case j.memoryMB > 0:
		return []string{fmt.Sprintf("-Xmx%dm", j.memoryMB/4), "-XX:+UseParallelGC"}
	case j.isCheckpointed:
		return append(slices.Clone(tunedHeap), "-Xmx6g") // the joins' state never stops growing
	default:
		return tunedHeap
	}
}

// settings returns Flink's best for a job, as KEY=VALUE. Of two with one key, the later counts.
func (f *flinkSystem) settings(j job, dir string) []string {
	settings := []string{
		"execution.target=local", "execution.attached=true", "restart-strategy.type=none",
		fmt.Sprint("parallelism.default=", flinkParallelism),
		fmt.Sprint("minicluster.number-of-taskmanagers=", j.workers), // two of them talk over TCP
		fmt.Sprint("taskmanager.numberOfTaskSlots=", flinkParallelism/j.workers),
		"rest.bind-address=127.0.0.1", "jobmanager.bind-host=127.0.0.1", "taskmanager.bind-host=127.0.0.1", "taskmanager.host=127.0.0.1",
		"rest.bind-port=0", "pipeline.object-reuse=true",
		"pipeline.generic-types=false", // fails the job, where a type would fall back to the slow Kryo
		// Event time races in these jobs, so at the default of 200 ms Flink would hold dozens of finished windows that Gale has fired.
		"pipeline.auto-watermark-interval=10 ms",
		"execution.checkpointing.mode=AT_LEAST_ONCE", "execution.checkpointing.interval=5 s",
	}
	if j.isCheckpointed {
		settings = append(settings, "execution.checkpointing.mode=EXACTLY_ONCE", "execution.checkpointing.interval=1 s",
			"execution.checkpointing.dir=file://"+filepath.Join(dir, "checkpoints"))
	}
	if j.lowLatency {
		settings = append(settings, "execution.buffer-timeout.interval=1 ms", "pipeline.auto-watermark-interval=1 ms")
	}
	if f.hasRocksDB {
		managedMB := 512
		if j.memoryMB > 0 {
			managedMB = j.memoryMB / 2
		}
		settings = append(settings, "state.backend.type=rocksdb", "execution.checkpointing.incremental=true",
			fmt.Sprintf("taskmanager.memory.managed.size=%dm", managedMB), "state.backend.rocksdb.timer-service.factory=HEAP",
			"state.backend.rocksdb.use-bloom-filter=true", "state.backend.rocksdb.compression.per.level=NO_COMPRESSION")
	}
	return settings
}

func (f *flinkSystem) workerPIDs() ([]int, error) {
	process, err := procfs.NewProc(f.pid)
	if err != nil {
		return nil, err
	}
	stat, err := process.Stat()
	if err == nil && stat.State == "Z" {
		err = errors.New("the job has ended")
	}
	return []int{f.pid}, err
}

func (*flinkSystem) daemons() ([]int, error) { return nil, nil }
func (*flinkSystem) close() error            { return nil }
