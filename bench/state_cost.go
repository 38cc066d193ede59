package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/galestream/gale/internal/config"
)

// costWarmUp lets the queues fill, and the first checkpoints pass.
const costWarmUp = 2 * time.Second

// measureCost runs one job without checkpoints and with them, in turn, so that a drift of the machine touches both.
func (b *bench) measureCost(ctx context.Context, keys int64) error {
	with := stateShape{hosts: 2, workers: 2, tasks: 2, keys: keys, fill: keys}
	without := with
	without.args = []string{"-c", fmt.Sprint(config.CheckpointInterval.Name, "=", time.Hour.Milliseconds())}
	title := fmt.Sprintf("%d keys: ", keys)
	for range b.Runs {
		var bare float64
		err := b.withStateJob(ctx, without, func(j *stateJob) (err error) {
			if bare, err = j.fullRate(ctx); err != nil {
				return err
			}
			b.noteState(title+"tuples/s without checkpoints", "", bare)
			if err := j.drain(ctx); err != nil {
				return err
			}
			r, err := j.latencyAt(ctx, bare/2)
			if err != nil {
				return err
			}
			b.noteState(title+"p99 ms at half of that rate, without checkpoints", "", float64(r.micros[1])/1000)
			return j.drain(ctx)
		})
		if err != nil {
			return err
		}
		if err := b.withStateJob(ctx, with, func(j *stateJob) error { return j.measureCheckpoints(ctx, title, bare) }); err != nil {
			return err
		}
	}
	return nil
}

func (j *stateJob) measureCheckpoints(ctx context.Context, title string, bare float64) error {
	rate, err := j.fullRate(ctx)
	if err != nil {
		return err
	}
	if err := j.drain(ctx); err != nil {
		return err
	}
	last, err := j.verify(ctx)
	if err != nil {
		return err
	}
	j.noteState(title+"tuples/s with checkpoints", "", rate)
	j.noteState(title+"checkpoints taken in that run", "", float64(last.Number))
	j.noteState(title+"% of the rate that they cost", map[int64]string{10_000: "under 5", 1_000_000: "under 20"}[j.keys], 100*(1-rate/bare))

	r, err := j.latencyAt(ctx, rate/2)
	if err != nil {
		return err
	}
	if _, err := j.verify(ctx); err != nil {
		return err
	}
	j.noteState(title+"p50 ms at half of that rate", "", float64(r.micros[0])/1000)
	j.noteState(title+"p99 ms at half of that rate", "under 10", float64(r.micros[1])/1000)
	return nil
}

// latencyAt returns a reading of the latencies at that many tuples a second.
func (j *stateJob) latencyAt(ctx context.Context, rate float64) (r reading, err error) {
	log.Printf("measuring latency for %v", time.Second+j.Sizes.Measure)
	// The second phase forgets the latencies of the first, in which the job settles.
	for _, d := range []time.Duration{time.Second, j.Sizes.Measure} {
		if err := j.meter.setRate(ctx, int(rate)); err != nil {
			return r, err
		}
		if r, err = j.meter.after(ctx, d); err != nil {
			return r, err
		}
	}
	return r, nil
}

// fullRate returns the tuples a second at full speed, once every key has state.
func (j *stateJob) fullRate(ctx context.Context) (float64, error) {
	if err := j.meter.setRate(ctx, fullSpeed); err != nil {
		return 0, err
	}
	if err := j.awaitFill(ctx, nil); err != nil {
		return 0, err
	}
	log.Printf("measuring full speed for %v", costWarmUp+j.Sizes.Measure)
	before, err := j.meter.after(ctx, costWarmUp)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	after, err := j.meter.after(ctx, j.Sizes.Measure)
	return float64(after.seen-before.seen) / time.Since(began).Seconds(), err
}
