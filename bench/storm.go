package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/thriftapi"
)

// Storm's default shuffle keeps tuples inside one worker, which would leave the links unmeasured.
var stormEven = map[string]any{"topology.disable.loadaware.messaging": true}

var stormTuned = map[string]any{
	"topology.producer.batch.size":  1000,
	"topology.transfer.batch.size":  500,
	"topology.transfer.buffer.size": 32768,
	"topology.stats.sample.rate":    0.001,
	"topology.worker.childopts":     strings.Join(tunedHeap, " "),
}

// stormPending is each job's best pending limit, of a sweep from 2,000 to 100,000.
var stormPending = map[string]int{"wordcount": 5000, "relay": 20000}

const stormLogging = `<Configuration><Appenders><Console name="out"><PatternLayout pattern="%d %p %c{1} %m%n"/></Console></Appenders>
<Loggers><Root level="warn"><AppenderRef ref="out"/></Root></Loggers></Configuration>`

// stormSystem is Debian's ZooKeeper, and Apache Storm's nimbus and one supervisor with their usual heaps.
type stormSystem struct {
	*bench
	home      string
	pids      []int
	stops     []func() error
	submitted int
}

func (b *bench) startStorm(ctx context.Context) (system, error) {
	home, err := b.buildPeer(ctx, "storm")
	if err != nil {
		return nil, err
	}
	s := &stormSystem{bench: b, home: home}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *stormSystem) start(ctx context.Context) error {
	var ports [7]int
	for i := range ports {
		port, release, err := network.ReservePort(ctx)
		if err != nil {
			return err
		}
		ports[i], s.stops = port, append(s.stops, func() error { release(); return nil })
	}
	conf := config.Merge(zktest.Config(ports[0]), config.Config{
		"storm.local.hostname": "127.0.0.1", "nimbus.seeds": []string{"127.0.0.1"}, "nimbus.thrift.port": ports[1],
		"supervisor.thrift.port": ports[2], "supervisor.slots.ports": ports[3:], "storm.local.dir": filepath.Join(s.home, "local"),
		"storm.metricstore.rocksdb.location": filepath.Join(s.home, "rocks"), "topology.worker.max.heap.size.mb": 4096,
	})
	yaml, err := json.Marshal(conf)
	if err = errors.Join(err, s.write("conf/storm.yaml", yaml), s.write("log4j2/worker.xml", []byte(stormLogging)),
		os.Symlink("lib", filepath.Join(s.home, "lib-worker"))); err != nil {
		return err
	}
	stop, err := zktest.LaunchReal(ctx, ports[0], s.home)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, stop)
	for _, daemon := range [][]string{
		{"nimbus", "-Xmx1024m", "org.apache.storm.daemon.nimbus.Nimbus"},
		{"supervisor", "-Xmx256m", "org.apache.storm.daemon.supervisor.Supervisor"},
	} {
		pid, stop, err := startJava(s.home, daemon[0], s.javaArgs(daemon[1:]...)...)
		if err != nil {
			return err
		}
		s.pids, s.stops = append(s.pids, pid), append(s.stops, stop)
	}
	return awaitSupervisor(ctx, conf)
}

// awaitSupervisor asks Storm's nimbus with Gale's client.
func awaitSupervisor(ctx context.Context, conf config.Config) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the daemons of Storm did not come up"))
	defer cancel()
	return testenv.Poll(ctx, func() bool {
		_ = wait.For(ctx, 500*time.Millisecond)
		nimbus, err := thriftapi.Dial(ctx, conf)
		if err != nil {
			return false
		}
		defer nimbus.Close()
		listed, err := nimbus.Cluster(ctx)
		return err == nil && len(listed.Supervisors) > 0
	})
}

func (s *stormSystem) write(name string, data []byte) error {
	path := filepath.Join(s.home, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, data, 0o600))
}

func (s *stormSystem) javaArgs(args ...string) []string {
	return append([]string{
		"-Dstorm.home=" + s.home, "-Dstorm.log.dir=" + s.home + "/logs", "-Dstorm.jar=" + s.home + "/job.jar",
		"-Dlog4j.configurationFile=" + s.home + "/log4j2/worker.xml",
		"-cp", s.home + "/lib/*:" + s.home + "/conf:" + s.home + "/job.jar",
	}, args...)
}

func (s *stormSystem) submit(ctx context.Context, j job, meterDir string) (kill func() error, err error) {
	conf := maps.Clone(stormEven)
	conf["topology.workers"] = j.workers
	if !j.lowLatency {
		maps.Copy(conf, stormTuned)
		conf["topology.max.spout.pending"] = stormPending[j.definition]
	}
	encoded, err := json.Marshal(conf)
	if err != nil {
		return nil, err
	}
	s.submitted++
	name := fmt.Sprint("job", s.submitted)
	java := func(args ...string) error { return execute(exec.CommandContext(ctx, "java", s.javaArgs(args...)...)) }
	return func() error {
		if err := java("org.apache.storm.command.KillTopology", name, "-w", "0"); err != nil {
			return err
		}
		return testenv.Poll(ctx, func() bool {
			workers, err := cluster.Processes(s.workersDir())
			return wait.For(ctx, 200*time.Millisecond) == nil && err == nil && len(workers) == 0
		})
	}, java("StormJob", name, j.definition, s.inputs[j.definition], meterDir, string(encoded))
}

func (s *stormSystem) workersDir() string { return filepath.Join(s.home, "lib-worker") }

func (s *stormSystem) workerPIDs() (pids []int, err error) {
	workers, err := cluster.Processes(s.workersDir())
	for _, w := range workers {
		pids = append(pids, w.PID)
	}
	return pids, err
}

func (s *stormSystem) daemons() ([]int, error) { return s.pids, nil }

func (s *stormSystem) close() (err error) {
	for _, stop := range slices.Backward(s.stops) {
		err = errors.Join(err, stop())
	}
	return errors.Join(err, cluster.KillAll(s.workersDir()))
}
