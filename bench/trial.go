package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/internal/wait"
)

// A system runs jobs: Gale, Storm or Flink.
type system interface {
	// submit starts a job on its meter, and returns how to end it.
	submit(ctx context.Context, j job, meterDir string) (kill func() error, err error)
	// daemons returns the pids of nimbus and the supervisor, if the system has them.
	daemons() ([]int, error)
	close() error
}

// A job is a topology and how it is run.
type job struct {
	// name is what the tables call it.
	name       string
	definition string
	workers    int
	// args are further arguments for Gale.
	args []string
	// seenPerTuple is how many tuples reach the last bolt for each one that the spout emits.
	seenPerTuple int64
	// lowLatency asks a peer for the settings that give it its best latency, instead of its best throughput.
	lowLatency bool
	// rates are those at which latency is measured, after the throughput.
	rates []int
	idle  bool
}

// A timing says how long a system runs before and while it is measured.
type timing struct{ warmUp, settle, measure time.Duration }

// A trial is one run of one job.
type trial struct {
	timing
	job   job
	meter *meter
	// tracks is false for a system that acks nothing.
	tracks bool
	// mayFail is true for a system that loses tuples while its workers connect, and fails them later.
	mayFail bool
	note    func(metric string, figure float64)
}

// The metrics that a trial notes, beside the latencies.
const (
	metricRate     = "rate"
	metricCores    = "cores"
	metricMemory   = "memory"
	metricFirstAck = "first ack"
	metricIdle     = "idle"
	metricDaemons  = "daemons"
)

func latencyMetric(rate int, percentile string) string { return fmt.Sprint(percentile, " at ", rate) }

func (t *trial) run(ctx context.Context, s system, scratch string) (err error) {
	if t.meter, err = newMeter(scratch); err != nil {
		return err
	}
	// Without batching, a peer would spend the whole run on the backlog of a warm-up at full speed.
	warmUpRate := fullSpeed
	if t.job.lowLatency {
		warmUpRate = 100_000
	}
	if err := t.meter.setRate(ctx, warmUpRate); err != nil {
		return err
	}
	began := time.Now()
	kill, err := s.submit(ctx, t.job, t.meter.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, kill()) }()
	first, err := t.meter.await(ctx, "the first ack", func(r reading) bool { return r.firstMillis > 0 })
	if err != nil {
		return err
	}
	t.note(metricFirstAck, time.UnixMilli(first.firstMillis).Sub(began).Seconds())
	if err := t.throughput(ctx); err != nil {
		return err
	}
	for _, rate := range t.job.rates {
		if err := t.latency(ctx, rate); err != nil {
			return err
		}
	}
	drained, err := t.drain(ctx)
	if err == nil && t.job.idle {
		err = t.idle(ctx, drained.pids)
	}
	return err
}

func (t *trial) throughput(ctx context.Context) error {
	before, err := t.meter.after(ctx, t.warmUp)
	if err != nil || t.job.lowLatency {
		return err
	}
	cores, megabytes, err := t.watch(ctx, before.pids)
	if err != nil {
		return err
	}
	after, err := t.meter.read()
	done := after.acked - before.acked
	if !t.tracks {
		done = (after.seen - before.seen) / t.job.seenPerTuple
	}
	t.note(metricRate, float64(done)*1000/float64(after.millis-before.millis))
	t.note(metricCores, cores)
	t.note(metricMemory, megabytes)
	return err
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

// latency starts from empty queues, lets the job settle at the rate, and then measures in a phase of its own.
func (t *trial) latency(ctx context.Context, rate int) error {
	if _, err := t.drain(ctx); err != nil {
		return err
	}
	var r reading
	for _, d := range []time.Duration{t.settle, t.measure} {
		err := t.meter.setRate(ctx, rate)
		if err == nil {
			r, err = t.meter.after(ctx, d)
		}
		if err != nil {
			return err
		}
	}
	for i, percentile := range percentiles {
		t.note(latencyMetric(rate, percentile), float64(r.micros[i])/1000)
	}
	return nil
}

// drain stops the spout, and checks that all that it emitted was acked, and is what the last bolt saw.
func (t *trial) drain(ctx context.Context) (reading, error) {
	if err := t.meter.setRate(ctx, stopped); err != nil {
		return reading{}, err
	}
	var earlier reading
	r, err := t.meter.await(ctx, "the job has drained", func(r reading) bool {
		// A process may have written its figures just before the spout's last emit.
		steady := r.emitted == earlier.emitted
		earlier = r
		ended := !t.tracks || r.acked+r.failed >= r.emitted
		return r.failed > 0 && !t.mayFail || steady && ended && r.seen >= (r.emitted-r.failed)*t.job.seenPerTuple
	})
	if err == nil {
		err = t.audit(r)
	}
	return r, err
}

func (t *trial) audit(r reading) error {
	succeeded, each := r.emitted-r.failed, t.job.seenPerTuple
	if r.failed > 0 && !t.mayFail || t.tracks && r.acked != succeeded || r.seen < succeeded*each || r.seen > r.emitted*each {
		return fmt.Errorf("%d tuples were emitted, %d acked and %d failed, and the last bolt saw %d, where it should see %d for each",
			r.emitted, r.acked, r.failed, r.seen, t.job.seenPerTuple)
	}
	return nil
}

func (t *trial) idle(ctx context.Context, pids []int) error {
	if err := wait.For(ctx, t.settle); err != nil {
		return err
	}
	cores, _, err := t.watch(ctx, pids)
	t.note(metricIdle, cores)
	return err
}
