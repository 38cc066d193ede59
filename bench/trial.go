package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/wait"
)

// A system runs jobs: Gale, Storm or Flink.
type system interface {
	// submit starts a job on its meter, and returns how to end it.
	submit(ctx context.Context, j job, meterDir string) (kill func() error, err error)
	// workerPIDs returns the pids of the processes that run the job.
	workerPIDs() ([]int, error)
	// daemons returns the pids of nimbus and a supervisor, if the system has them.
	daemons() ([]int, error)
	close() error
}

// A timing says how long a system runs before and while it is measured.
type timing struct{ warmUp, settle, measure time.Duration }

// A trial is one run of one job on one system.
type trial struct {
	timing
	bench  *bench
	system system
	job    job
	// run counts from 1.
	run   int
	meter *meter
	// tracks is false for a system that acks nothing.
	tracks bool
	// mayFail is true for a system that loses tuples while its workers connect, and fails them later.
	mayFail bool
	outcome outcome
	kill    func() error
}

// The metrics that a trial notes, beside the latencies.
const (
	metricRate     = "rate"
	metricCores    = "cores"
	metricMemory   = "memory"
	metricFirstAck = "first ack"
	metricIdle     = "idle"
	metricDaemons  = "daemons"
	metricRecovery = "recovery"
)

func latencyMetric(rate int, percentile string) string { return fmt.Sprint(percentile, " at ", rate) }

func (t *trial) note(metric string, figure float64) { t.outcome.Figures[metric] = figure }

// perform follows the job's procedure, and then ends the job.
func (t *trial) perform(ctx context.Context) (err error) {
	t.meter, err = newMeter(t.bench.workspace.Dir)
	if err != nil {
		return err
	}
	procedure := t.job.procedure
	if procedure == nil {
		procedure = (*trial).tracked
	}
	err = procedure(t, ctx)
	if t.kill != nil {
		err = errors.Join(err, t.kill())
	}
	return errors.Join(err, os.RemoveAll(t.meter.dir))
}

// submit starts the job at a rate.
func (t *trial) submit(ctx context.Context, rate int) error {
	if err := t.meter.setRate(ctx, rate); err != nil {
		return err
	}
	kill, err := t.system.submit(ctx, t.job, t.meter.dir)
	if err != nil {
		return err
	}
	t.kill = kill
	t.meter.checkAlive = func() error {
		_, err := t.system.workerPIDs()
		return err
	}
	return nil
}

// A mark is how much a job had done at a time.
type mark struct {
	done int64
	at   time.Time
}

func (m mark) rateSince(earlier mark) float64 {
	if !m.at.After(earlier.at) {
		return 0
	}
	return float64(m.done-earlier.done) / m.at.Sub(earlier.at).Seconds()
}

// throughput warms a running job up, and then notes its rate, and the cores and the memory that it uses.
func (t *trial) throughput(ctx context.Context, progress func(context.Context) (mark, error)) error {
	pids, err := t.system.workerPIDs()
	if err != nil {
		return err
	}
	before, err := t.warm(ctx, pids, progress)
	if err != nil {
		return err
	}
	var profiling errgroup.Group
	if g, isGale := t.system.(*galeSystem); isGale && t.bench.Profiles != "" {
		profiling.Go(func() error { return g.profile(ctx, t.job) })
	}
	cores, megabytes, unwatched := t.watch(ctx, pids)
	after, unread := progress(ctx)
	t.note(metricRate, after.rateSince(before))
	t.note(metricCores, cores)
	t.note(metricMemory, megabytes)
	return errors.Join(unwatched, unread, profiling.Wait())
}

// warmUpStep is the time between the rates that show whether a system has levelled off.
const warmUpStep = 5 * time.Second

func (t *trial) warm(ctx context.Context, pids []int, progress func(context.Context) (mark, error)) (mark, error) {
	last, unread := progress(ctx)
	lastCPU, _, err := usage(pids)
	if err := errors.Join(err, unread); err != nil {
		return last, err
	}
	for left := t.warmUp; left > 0; left -= warmUpStep {
		if err := wait.For(ctx, min(left, warmUpStep)); err != nil {
			return last, err
		}
		next, unread := progress(ctx)
		cpu, _, err := usage(pids)
		if err := errors.Join(err, unread); err != nil {
			return last, err
		}
		rate := next.rateSince(last)
		t.outcome.WarmUpRates = append(t.outcome.WarmUpRates, rate)
		log.Printf("  warming up: %s/s, in %.1f s of processor time", number(rate), (cpu - lastCPU).Seconds())
		last, lastCPU = next, cpu
	}
	return last, nil
}

// watch lets the measuring time pass. It returns the cores that the processes kept busy, and the most memory seen.
func (t *trial) watch(ctx context.Context, pids []int) (cores, megabytes float64, err error) {
	const samples = 10
	start, began := time.Duration(0), time.Now()
	for i := 0; ; i++ {
		cpu, resident, err := usage(pids)
		if i == 0 {
			start = cpu
		}
		megabytes = max(megabytes, resident)
		if err != nil || i == samples {
			return float64(cpu-start) / float64(time.Since(began)), megabytes, err
		}
		if err := wait.For(ctx, t.measure/samples); err != nil {
			return 0, 0, err
		}
	}
}
