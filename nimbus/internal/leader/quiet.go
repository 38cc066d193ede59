package leader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/zkstate"
)

// watchDrains follows the figures of each topology that waits for its tuples.
func (t *Term) watchDrains(ctx context.Context, cluster *zkstate.Cluster, pulses map[string][]zkstate.Beat) error {
	var failures []error
	for id, w := range t.waits {
		if err := t.watchForQuiet(ctx, *cluster.ByID(id), w, pulses[id]); err != nil {
			failures = append(failures, fmt.Errorf("reading the heartbeats of %s: %w", id, err))
		}
	}
	return errors.Join(failures...)
}

// watchForQuiet gives a draining topology's figures to its wait, if they are due.
func (t *Term) watchForQuiet(ctx context.Context, topology zkstate.TopologyState, w *armedWait, pulses []zkstate.Beat) error {
	now := t.clock.Read(time.Now())
	// A dead worker will not report again, and its last figures say nothing of the present.
	isDead := func(beat zkstate.Beat) bool {
		return t.dead[scheduler.WorkerKey{TopologyID: topology.ID, WorkerID: beat.WorkerID}]
	}
	// While all workers are alive and idle, their pulses end the drain, and reading every task's figures would only delay that.
	if !slices.ContainsFunc(pulses, func(pulse zkstate.Beat) bool { return isDead(pulse) || !pulse.Stats.Idle }) {
		return nil
	}
	pulses = slices.DeleteFunc(slices.Clone(pulses), isDead)
	if !w.action.WhenDrained || !w.quiet.Due(now, w.quietPeriod) || !allReportedSince(w.pulsesRead, pulses) {
		return nil
	}
	beats, err := t.state.Heartbeats(ctx, topology)
	if err != nil {
		return err
	}
	tasks := make(map[int]stats.Task, len(beats))
	for id, beat := range beats {
		if !isDead(beat) {
			tasks[id] = beat.Stats
		}
	}
	w.quiet = w.quiet.With(now, tasks)
	w.pulsesRead = pulses
	// It is read each time, since a new leader may get the files only now.
	w.quietPeriod = t.files.QuietPeriod(ctx, topology.DistID())
	return nil
}

// allReportedSince is false while a worker's heartbeat is one of the earlier ones: its figures stand still, but its
// tasks may not. A worker that has never reported has no work to wait for.
func allReportedSince(earlier, pulses []zkstate.Beat) bool {
	old := map[int64]bool{}
	for _, pulse := range earlier {
		old[pulse.WriteID] = true
	}
	return !slices.ContainsFunc(pulses, func(pulse zkstate.Beat) bool { return pulse.WriteID != 0 && old[pulse.WriteID] })
}
