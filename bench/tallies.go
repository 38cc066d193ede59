package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/wait"
)

// tallyTasks is the number of tasks that keep state in bench/jobs/stateful.go, and in its peer.
const tallyTasks = 2

// submitTallies starts that job, and waits until each key has its state.
func (t *trial) submitTallies(ctx context.Context, keys int64, rate int) error {
	t.job.args = []string{fmt.Sprint("--keys=", keys), fmt.Sprint("--size=", valueBytes), fmt.Sprint("--fill=", keys)}
	if err := t.submit(ctx, rate); err != nil {
		return err
	}
	const steps = 5
	for step := range int64(steps) {
		if err := t.awaitTallies(ctx, keys*(step+1)/steps); err != nil {
			return err
		}
		if !t.bench.Quick {
			log.Printf("  %d%% of the state is written", 100*(step+1)/steps)
		}
	}
	return nil
}

// awaitTallies waits until so many tuples have been seen, and fails if any has found its key's state to be wrong.
func (t *trial) awaitTallies(ctx context.Context, seen int64) error {
	check := (&stateJob{meter: t.meter}).checkNoneWrong
	_, err := t.meter.await(ctx, "the tuples are counted", func(r reading) bool { return r.seen >= seen || check() != nil })
	return errors.Join(err, check())
}

// largeState measures reading and rewriting the keys in turn, once they hold five times the worker's memory.
func (t *trial) largeState(ctx context.Context) error {
	const timesMemory = 5
	t.job.memoryMB = t.bench.LargeMB
	keys := int64(t.job.memoryMB) << 20 * timesMemory / valueBytes
	if err := t.submitTallies(ctx, keys, fullSpeed); err != nil {
		return err
	}
	if err := t.throughput(ctx, t.seenDone(1)); err != nil {
		return err
	}
	return t.awaitTallies(ctx, keys+1)
}

// recovery measures the time from a SIGKILL until every task with state has again counted a tuple.
func (t *trial) recovery(ctx context.Context) error {
	const keys, rate, longestWarmUp = 10_000, 20_000, 10 * time.Second
	if err := t.submitTallies(ctx, keys, rate); err != nil {
		return err
	}
	before, err := t.meter.after(ctx, min(t.warmUp, longestWarmUp))
	if err != nil {
		return err
	}
	killed, err := t.killWorker(ctx, before)
	if err != nil {
		return err
	}
	var resumed time.Time
	r, err := t.meter.await(ctx, "every task counts again", func(reading) bool {
		resumed = t.lastFirstTuple(killed)
		return !resumed.IsZero()
	})
	if err != nil {
		return err
	}
	t.note(metricRecovery, resumed.Sub(killed).Seconds())
	return t.awaitTallies(ctx, r.seen+2*keys)
}

// killWorker kills the source's worker in odd runs, and the other in even ones.
func (t *trial) killWorker(ctx context.Context, r reading) (time.Time, error) {
	victim := r.spoutPID
	for _, pid := range r.pids {
		if t.run%2 == 0 && pid != r.spoutPID {
			victim = pid
		}
	}
	if victim == 0 || len(r.pids) != t.job.workers {
		return time.Time{}, fmt.Errorf("the job is not running on %d workers: the meter reads %+v", t.job.workers, r)
	}
	killed := time.Now()
	if err := syscall.Kill(victim, syscall.SIGKILL); err != nil {
		return killed, err
	}
	const timeToDie = 50 * time.Millisecond
	if err := wait.For(ctx, timeToDie); err != nil {
		return killed, err
	}
	return killed, os.Remove(filepath.Join(t.meter.dir, fmt.Sprint(victim, ".meter")))
}

// lastFirstTuple returns when the last of the tasks had its first tuple, or the zero time unless all have had it since a time.
func (t *trial) lastFirstTuple(after time.Time) (last time.Time) {
	for index := range tallyTasks {
		text, _ := os.ReadFile(filepath.Join(t.meter.dir, fmt.Sprint("first-", index)))
		nanos, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		first := time.Unix(0, nanos)
		if !first.After(after) {
			return time.Time{}
		}
		if first.After(last) {
			last = first
		}
	}
	return last
}
