package main

import (
	"context"
	"fmt"
	"time"

	"github.com/galestream/gale/internal/wait"
)

// tracked measures a job whose spout counts what it emits, and whose last bolt counts what it sees.
func (t *trial) tracked(ctx context.Context) error {
	// Without batching, a peer would spend the whole run on the backlog of a warm-up at full speed.
	warmUpRate := fullSpeed
	if t.job.lowLatency {
		warmUpRate = t.job.warmUpRate
	}
	began := time.Now()
	if err := t.submit(ctx, warmUpRate); err != nil {
		return err
	}
	first, err := t.meter.await(ctx, "the first ack", func(r reading) bool { return r.firstMillis > 0 })
	if err != nil {
		return err
	}
	t.note(metricFirstAck, time.UnixMilli(first.firstMillis).Sub(began).Seconds())
	if t.job.lowLatency {
		err = wait.For(ctx, t.warmUp)
	} else {
		err = t.throughput(ctx, t.tuplesDone)
	}
	if err != nil {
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

func (t *trial) tuplesDone(context.Context) (mark, error) {
	r, err := t.meter.read()
	done := r.acked
	if !t.tracks {
		done = r.seen / t.job.seenPerTuple
	}
	return mark{done, time.UnixMilli(r.millis)}, err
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

// noteDaemons notes the daemons' memory, along with the cost of an idle job.
func (t *trial) noteDaemons() error {
	pids, err := t.system.daemons()
	if err != nil || !t.job.idle || len(pids) == 0 {
		return err
	}
	_, megabytes, err := usage(pids)
	t.note(metricDaemons, megabytes)
	return err
}
