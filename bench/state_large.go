package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/wait"
)

// restTime is longer than a supervisor takes between two sweeps.
const restTime = 7 * time.Second

// measureLarge writes more state than a worker has memory, reads and rewrites it all, and then changes a little.
func (b *bench) measureLarge(ctx context.Context) error {
	keys := keysIn(b.Sizes.LargeMB)
	shape := stateShape{
		hosts: 2, workers: 1, tasks: 2, keys: keys, size: valueBytes, fill: keys * (1 + b.Sizes.Rewrites),
		args: []string{"-c", fmt.Sprint(config.WorkerMemoryMB.Name, "=", b.Sizes.WorkerMB)},
	}
	title, live := fmt.Sprintf("%d MB in a worker of %d: ", b.Sizes.LargeMB, b.Sizes.WorkerMB), float64(keys*valueBytes)
	return b.withStateJob(ctx, shape, func(j *stateJob) error {
		var peakDisk int64
		watch := func() { peakDisk = max(peakDisk, j.fullestDisk()) }
		began := time.Now()
		if err := j.awaitFill(ctx, watch); err != nil {
			return err
		}
		b.noteState(title+"tuples/s while writing it", "", float64(j.fill)/time.Since(began).Seconds())
		log.Print("waiting for the merges and sweeps to end")
		if err := j.awaitRest(ctx, watch); err != nil {
			return err
		}
		b.noteState(title+"the fuller host's peak disk use, × the live state", "under 3", float64(peakDisk)/live)
		b.noteState(title+"its disk use at rest, × the live state", "under 3", float64(j.fullestDisk())/live)

		changed, written, err := j.changeALittle(ctx)
		if err != nil {
			return err
		}
		b.noteState(title+"MB in a small change", "", float64(changed)/1e6)
		b.noteState(title+"MB that its checkpoints wrote", "about the same", float64(written)/1e6)

		resident, err := j.peakResident(ctx)
		if err != nil {
			return err
		}
		b.noteState(title+"peak resident MB", fmt.Sprint("under ", b.Sizes.WorkerMB), resident)
		return nil
	})
}

// stateFiles returns the sizes of a host's files of state, by name.
func stateFiles(host *cluster.Node) map[string]int64 {
	sizes := map[string]int64{}
	paths, _ := filepath.Glob(filepath.Join(host.LocalDir, "supervisor/state/job/*/*")) // the pattern is well formed
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil { // or else it has just been swept
			sizes[filepath.Base(path)] = info.Size()
		}
	}
	return sizes
}

func (j *stateJob) fullestDisk() (most int64) {
	for _, host := range j.cluster.Supervisors {
		var bytes int64
		for _, size := range stateFiles(host) {
			bytes += size
		}
		most = max(most, bytes)
	}
	return most
}

// awaitRest waits until the merges and sweeps have ended, which is when no file has changed for a while.
func (j *stateJob) awaitRest(ctx context.Context, watch func()) error {
	if _, _, err := j.commitAll(ctx); err != nil {
		return err
	}
	var files map[string]int64
	var changedAt time.Time
	_, err := j.meter.await(ctx, "the state's files are at rest", func(reading) bool {
		watch()
		if latest := stateFiles(j.cluster.Supervisors[0]); !maps.Equal(latest, files) {
			files, changedAt = latest, time.Now()
		}
		return time.Since(changedAt) > restTime
	})
	return err
}

// changeALittle edits about a thousand keys. It returns their bytes, and those of all files that have appeared by their
// commit, manifests included. Either of two hosts gets every file.
func (j *stateJob) changeALittle(ctx context.Context) (changed, written int64, err error) {
	host := j.cluster.Supervisors[0]
	before := stateFiles(host)
	if err := errors.Join(j.meter.setRate(ctx, 2000), wait.For(ctx, 400*time.Millisecond)); err != nil {
		return 0, 0, err
	}
	position, _, err := j.commitAll(ctx)
	for name, size := range stateFiles(host) {
		written += size - before[name]
	}
	return (position - j.fill) * valueBytes, written, err
}

// peakResident checks the state, and returns the kernel's high-water mark for the worker, in megabytes.
func (j *stateJob) peakResident(ctx context.Context) (float64, error) {
	if _, err := j.verify(ctx); err != nil {
		return 0, err
	}
	r, err := j.meter.read()
	if err != nil {
		return 0, err
	}
	if len(r.pids) != 1 {
		return 0, fmt.Errorf("the worker did not last: the job ran in the processes %v", r.pids)
	}
	process, err := procfs.NewProc(r.pids[0])
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.VmHWM) / (1 << 20), err
}
