package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/wait"
)

const (
	// pauseRate is the tuples a second during a pause's measurement. Each is timed, so a task sees one every few milliseconds.
	pauseRate = 2000
	// crashLoopWindow is how long after a crash a supervisor takes another for a loop, and delays the restart.
	crashLoopWindow = 11 * time.Second
)

// A disturbance is one of the rows that time a pause.
type disturbance struct {
	row, title, target string
	// cause returns the number of tasks that the last bolt then has, and when the pause began, unless the tasks must say.
	cause func(j *stateJob, ctx context.Context, run int) (tasks int, began time.Time, err error)
}

var disturbances = []disturbance{
	{"kill", "s from a killed worker until tuples flow", "under 1", (*stateJob).killWorker},
	{"rescale", "s of pause in a rescale", "under 3", (*stateJob).rescale},
	{"replace", "s of pause in a replace", "under 3", (*stateJob).replace},
}

// measurePauses uses three hosts. On two, each would have every file, and no task would ever have to download one.
func (b *bench) measurePauses(ctx context.Context) error {
	wanted := slices.DeleteFunc(slices.Clone(disturbances), func(d disturbance) bool { return !b.wants(d.row) })
	if len(wanted) == 0 {
		return nil
	}
	keys := keysIn(b.Sizes.PauseMB)
	shape := stateShape{hosts: 3, workers: 3, tasks: 3, keys: keys, size: valueBytes, fill: keys}
	return b.withStateJob(ctx, shape, func(j *stateJob) error {
		if err := j.awaitFill(ctx, nil); err != nil {
			return err
		}
		if _, err := j.verify(ctx); err != nil {
			return err
		}
		for _, d := range wanted {
			for run := range b.Runs {
				pause, err := j.timePause(ctx, d, run)
				if err != nil {
					return fmt.Errorf("%s: %w", d.row, err)
				}
				b.noteState(fmt.Sprintf("%d MB: %s", b.Sizes.PauseMB, d.title), d.target, pause.Seconds())
			}
		}
		return nil
	})
}

// timePause returns the time until every task of the last bolt has again read its state for a tuple.
func (j *stateJob) timePause(ctx context.Context, d disturbance, run int) (time.Duration, error) {
	const flowing = 1500 * time.Millisecond // so that a checkpoint is committed, and there is work since
	if err := errors.Join(j.meter.setRate(ctx, pauseRate), wait.For(ctx, flowing), j.removeAll("first-*"), j.removeAll("last-*")); err != nil {
		return 0, err
	}
	tasks, began, err := d.cause(j, ctx, run)
	if err != nil {
		return 0, err
	}
	_, err = j.meter.await(ctx, "every task has had a tuple", func(reading) bool {
		return len(j.times("first-*")) == tasks || j.checkNoneWrong() != nil
	})
	if err := errors.Join(err, j.forgetEnded(), wait.For(ctx, flowing)); err != nil {
		return 0, err
	}
	if _, err := j.verify(ctx); err != nil {
		return 0, err
	}
	if began.IsZero() {
		lasts := j.times("last-*")
		if len(lasts) == 0 {
			return 0, errors.New("no task said when it had its last tuple")
		}
		began = slices.MinFunc(lasts, time.Time.Compare)
	}
	return slices.MaxFunc(j.times("first-*"), time.Time.Compare).Sub(began), nil
}

// killWorker takes the hosts in turn, so one of three runs kills the coordinator.
func (j *stateJob) killWorker(ctx context.Context, run int) (int, time.Time, error) {
	if run > 0 && run%j.hosts == 0 {
		if err := wait.For(ctx, crashLoopWindow); err != nil {
			return 0, time.Time{}, err
		}
	}
	workers, err := j.cluster.Supervisors[run%j.hosts].Workers()
	if err != nil || len(workers) != 1 {
		return 0, time.Time{}, errors.Join(err, fmt.Errorf("a host has %d workers, and not one", len(workers)))
	}
	began := time.Now()
	return j.tasks, began, workers[0].Signal(syscall.SIGKILL)
}

func (j *stateJob) rescale(ctx context.Context, run int) (int, time.Time, error) {
	tasks := []int{5, 4, 7}[run%3]
	return tasks, time.Time{}, execute(j.cluster.Storm(ctx, "rebalance", "job", "-e", fmt.Sprint("count=", tasks)))
}

func (j *stateJob) replace(ctx context.Context, _ int) (int, time.Time, error) {
	return j.tasks, time.Time{}, j.jar(ctx, "--replace")
}

func (j *stateJob) files(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(j.meter.dir, pattern)) // the patterns are well formed
	return paths
}

func (j *stateJob) removeAll(pattern string) (err error) {
	for _, path := range j.files(pattern) {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// times reads what the tasks have written, but for a file that is still being written.
func (j *stateJob) times(pattern string) (times []time.Time) {
	for _, path := range j.files(pattern) {
		var nanos int64
		text, _ := os.ReadFile(path)
		if _, err := fmt.Sscanln(string(text), &nanos); err == nil {
			times = append(times, time.Unix(0, nanos))
		}
	}
	return times
}

// forgetEnded removes the figures of the workers that have ended.
func (j *stateJob) forgetEnded() error {
	workers, err := j.cluster.Workers()
	for _, path := range j.files("*.meter") {
		isLive := slices.ContainsFunc(workers, func(w cluster.Worker) bool { return filepath.Base(path) == fmt.Sprint(w.PID, ".meter") })
		if !isLive {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
