package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/thriftapi"
)

// A stateShape describes the job in bench/jobs/stateful.go, and its cluster.
type stateShape struct {
	hosts, workers, tasks int
	keys                  int64
	size                  int
	// fill is the number of tuples that are emitted before anything is measured.
	fill int64
	// args are further arguments of storm jar.
	args []string
}

// A stateJob is that job, running on a cluster of its own.
type stateJob struct {
	*galeSystem
	stateShape
	meter *meter
}

// withStateJob submits a job, and calls measure, which must await the fill.
func (b *bench) withStateJob(ctx context.Context, shape stateShape, measure func(*stateJob) error) (err error) {
	g, err := b.startGale(ctx, slices.Repeat([]int{1}, shape.hosts))
	if err != nil {
		return err
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			g.cluster.WriteLogs(os.Stderr)
		}
		err = errors.Join(err, g.close())
	}()
	j := &stateJob{galeSystem: g, stateShape: shape}
	if j.meter, err = newMeter(b.workspace.Dir); err != nil {
		return err
	}
	if err := j.meter.setRate(ctx, stopped); err != nil {
		return err
	}
	if err := j.jar(ctx); err != nil {
		return err
	}
	log.Printf("the job is submitted; for its workers' CPU profile, run: %s", g.cluster.Storm(ctx, "profile", "job", "--seconds", "5"))
	return measure(j)
}

func (j *stateJob) jar(ctx context.Context, flags ...string) error {
	args := []string{
		j.bundle, "stateful", "job", "--meter", j.meter.dir, "-c", fmt.Sprint("topology.workers=", j.workers),
		fmt.Sprint("--tasks=", j.tasks), fmt.Sprint("--keys=", j.keys), fmt.Sprint("--size=", j.size), fmt.Sprint("--fill=", j.fill),
	}
	return execute(j.cluster.Storm(ctx, "jar", slices.Concat(args, j.args, flags)...))
}

const progressInterval = 5 * time.Second

// awaitFill waits for as long as the fill gets on, and calls any watch at each look.
func (j *stateJob) awaitFill(ctx context.Context, watch func()) error {
	reportedAt, reported := time.Now(), int64(0)
	for seen := int64(0); seen < j.fill; {
		if since := time.Since(reportedAt); since >= progressInterval {
			log.Printf("%d of %d tuples, at %s a second; the fuller host has %d MB of files",
				seen, j.fill, number(float64(seen-reported)/since.Seconds()), j.fullestDisk()/1e6)
			reportedAt, reported = time.Now(), seen
		}
		r, err := j.meter.await(ctx, "the state has grown", func(r reading) bool {
			if watch != nil {
				watch()
			}
			return r.seen > seen || j.checkNoneWrong() != nil
		})
		if err := errors.Join(err, j.checkNoneWrong(), wait.For(ctx, 100*time.Millisecond)); err != nil {
			return err
		}
		seen = r.seen
	}
	return nil
}

// checkNoneWrong fails if any tuple has found its key's state to be other than its number says.
func (j *stateJob) checkNoneWrong() error {
	complaint, err := os.ReadFile(filepath.Join(j.meter.dir, "wrong"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, fmt.Errorf("the state is wrong: %s", complaint))
}

// drain stops the spout, and waits until the last bolt has seen all that it emitted. It is for a job with no rollback.
func (j *stateJob) drain(ctx context.Context) error {
	if err := j.meter.setRate(ctx, stopped); err != nil {
		return err
	}
	var earlier int64
	_, err := j.meter.await(ctx, "the job has drained", func(r reading) bool {
		isSteady := r.emitted == earlier
		earlier = r.emitted
		return isSteady && r.seen == r.emitted || j.checkNoneWrong() != nil
	})
	return errors.Join(err, j.checkNoneWrong())
}

// committed reads one value from the last checkpoint, through nimbus. If there is none, value stays as it is.
func (j *stateJob) committed(ctx context.Context, value any, component, state, key string) (manifest.Checkpoint, error) {
	var found thriftapi.StateEntries
	output, err := j.cluster.Storm(ctx, "state", "get", "job", component, state, key, "--json").CombinedOutput()
	if err != nil {
		return found.Checkpoint, fmt.Errorf("storm state get: %w: %s", err, output)
	}
	if err := json.Unmarshal(output, &found); err != nil || len(found.Entries) == 0 {
		return found.Checkpoint, err
	}
	return found.Checkpoint, json.Unmarshal(found.Entries[0].Value, value)
}

// commitAll stops the spout, and waits until a checkpoint covers all that it has emitted, which it returns.
func (j *stateJob) commitAll(ctx context.Context) (position int64, last manifest.Checkpoint, err error) {
	if err := j.meter.setRate(ctx, stopped); err != nil {
		return 0, last, err
	}
	var unread error
	_, err = j.meter.await(ctx, "all is committed", func(r reading) bool {
		last, unread = j.committed(ctx, &position, "numbers", "position", "next")
		return unread == nil && position == r.emitted
	})
	return position, last, errors.Join(err, unread)
}

// verify commits all, and compares a sample of the stored counts with what the spout's position makes them.
func (j *stateJob) verify(ctx context.Context) (manifest.Checkpoint, error) {
	const samples = 10
	position, last, err := j.commitAll(ctx)
	if err := errors.Join(err, j.checkNoneWrong()); err != nil {
		return last, err
	}
	keys := []int64{(position - 1) % j.keys, position % j.keys} // the latest to be counted, and the next
	for range samples {
		keys = append(keys, rand.Int64N(j.keys))
	}
	for _, key := range keys {
		var stored struct{ Count int64 }
		if _, err := j.committed(ctx, &stored, "count", "tallies", fmt.Sprint(key)); err != nil {
			return last, err
		}
		if want := (position - key + j.keys - 1) / j.keys; stored.Count != want {
			return last, fmt.Errorf("after %d tuples, key %d has a count of %d, and not %d", position, key, stored.Count, want)
		}
	}
	if live := j.keys * int64(j.size); last.Bytes < live {
		return last, fmt.Errorf("the checkpoint has %d bytes, too few for %d of random data", last.Bytes, live)
	}
	return last, nil
}
