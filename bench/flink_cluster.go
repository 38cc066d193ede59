package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/wait"
)

// quickRecovery notices a dead task manager at its first lost heartbeat, and restarts at once, from local state where it can.
var quickRecovery = []string{
	"heartbeat.interval=100 ms", "heartbeat.timeout=10 s", "heartbeat.rpc-failure-threshold=1",
	"restart-strategy.type=fixed-delay", "restart-strategy.fixed-delay.attempts=1000", "restart-strategy.fixed-delay.delay=100 ms",
	"execution.state-recovery.from-local=true",
}

// startCluster starts a job manager, and a task manager more than the job needs, so that no recovery waits for a JVM to
// start. It returns the settings with which to submit.
func (f *flinkSystem) startCluster(ctx context.Context, settings []string, dir string) (_ []string, stop func() error, err error) {
	var stops []func() error
	stop = func() (err error) {
		for _, stopOne := range slices.Backward(stops) {
			err = errors.Join(err, stopOne())
		}
		return err
	}
	settings = slices.Concat(settings, quickRecovery, []string{"execution.target=remote", "jobmanager.rpc.address=127.0.0.1", "rest.address=127.0.0.1"})
	var ports [2]int
	for i := range ports {
		port, release, err := network.ReservePort(ctx)
		if err != nil {
			return nil, nil, errors.Join(err, stop())
		}
		ports[i], stops = port, append(stops, func() error { release(); return nil })
	}
	settings = append(settings, fmt.Sprint("jobmanager.rpc.port=", ports[0]), fmt.Sprint("rest.port=", ports[1]), fmt.Sprint("rest.bind-port=", ports[1]))
	for i := range flinkParallelism + 2 {
		role := "taskmanager"
		if i == 0 {
			role = "jobmanager"
		}
		_, stopOne, err := f.java(fmt.Sprint(role, i), []string{"-Xmx1g", "-XX:+UseParallelGC"}, dir, slices.Concat([]string{"Daemon", role}, settings)...)
		if err != nil {
			return nil, nil, errors.Join(err, stop())
		}
		stops = append(stops, stopOne)
	}
	if err := awaitTaskManagers(ctx, ports[1], flinkParallelism+1); err != nil {
		return nil, nil, errors.Join(err, stop())
	}
	return settings, stop, nil
}

func awaitTaskManagers(ctx context.Context, restPort, count int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the task managers of Flink did not come up"))
	defer cancel()
	return testenv.Poll(ctx, func() bool {
		_ = wait.For(ctx, 200*time.Millisecond)
		var overview struct{ TaskManagers int }
		page, err := fetch(ctx, "http://"+network.Address("127.0.0.1", restPort)+"/overview")
		return err == nil && json.Unmarshal(page, &overview) == nil && overview.TaskManagers == count
	})
}
