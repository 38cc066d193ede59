// Package drain decides when a topology whose spouts are paused has stopped making progress, though it still holds
// tuples. A bolt that waits for more input, as a window does, would otherwise keep the spouts paused for the whole
// message timeout.
//
// It needs only figures that workers of every release report. It does no I/O and reads no clock.
package drain

import (
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

// ShortestQuiet is the quiet period of a topology without slow ticks.
const ShortestQuiet = 10 * time.Second

// QuietPeriod is how long nothing must move before a drain ends. It gives every bolt two ticks, on which it may pass on
// what it holds.
func QuietPeriod(t *graph.Topology, conf config.Config) time.Duration {
	period := ShortestQuiet
	for _, c := range t.Components {
		tick, isOwn := config.TickInterval.Lookup(c.Config)
		if !isOwn {
			tick = config.TickInterval.Get(conf)
		}
		if !c.Spout {
			period = max(period, 2*tick)
		}
	}
	return period
}

// A Watch is what is remembered of a topology's earlier figures. Its zero value has seen none.
// Times are counted from any fixed moment, the same in all calls.
type Watch struct {
	// tasks is by id, and nil until the first figures.
	tasks map[int]reading
	// readAt is the time of the latest figures, and movedAt that of the latest ones that showed work.
	readAt, movedAt time.Duration
	// inCall says that a task is in a long call, by the latest figures.
	inCall bool
}

// A reading is the part of a task's figures that a [Watch] compares.
type reading struct {
	work                      int64
	busyMillis, blockedMillis int64
	// ageMillis is the worker's age, or 0 if the figures do not say.
	ageMillis int64
}

// Due reports whether it is time for new figures. Ten readings in a quiet period are enough, and each has a cost.
func (w Watch) Due(now, period time.Duration) bool {
	return w.tasks == nil || now-w.readAt >= period/10
}

// With returns w after new figures, which are by task id. They may leave out tasks that have never reported, or are dead.
func (w Watch) With(now time.Duration, tasks map[int]stats.Task) Watch {
	next := Watch{tasks: make(map[int]reading, len(tasks)), readAt: now, movedAt: w.movedAt}
	moved := w.tasks == nil
	for id, task := range tasks {
		before := w.tasks[id]
		after := reading{work: workOf(task), busyMillis: task.Load.BusyMillis, blockedMillis: task.Load.BlockedMillis, ageMillis: task.Millis}
		next.tasks[id] = after
		moved = moved || after.work != before.work
		if after.blockedMillis > before.blockedMillis {
			continue // It waits for another task, which shows any work that is being done, or is dead.
		}
		// A tuple counts as queued until its Execute returns, so this covers a call of any length.
		moved = moved || task.Queued > 0
		next.inCall = next.inCall || task.InLongCall() || wasInCall(before, after, now-w.readAt)
	}
	if moved {
		next.movedAt = now
	}
	return next
}

// IsQuiet reports whether, by the latest figures, nothing has moved for the period and no call is under way.
func (w Watch) IsQuiet(period time.Duration) bool {
	return w.readAt-w.movedAt >= period && !w.inCall
}

// workOf returns a number that changes whenever a task executes, emits, acks or fails a tuple. Ticks and renewed
// timeouts are in none of these counts. Trees that timed out are taken off, since only time has passed for them.
func workOf(task stats.Task) int64 {
	// Progress repeats some of the counts, but it is all that is left in a heartbeat that was too large to store.
	work := task.Progress - task.Load.Failures[stats.TimedOut]
	for _, output := range task.Outputs {
		work += output.Emitted + output.Acked + output.Failed
	}
	for _, input := range task.Inputs {
		work += input.Executed + input.Acked + input.Failed
	}
	return work
}

// wasInCall finds, by the task's busy time, the long calls that are not reported: a spout's, a watermark's, and any in a
// worker of the first release. It takes the time between the readings from the worker if it can, since heartbeats arrive
// with varying delays.
func wasInCall(before, after reading, between time.Duration) bool {
	millis := after.ageMillis - before.ageMillis
	if millis <= 0 {
		millis = between.Milliseconds()
	}
	return after.busyMillis-before.busyMillis > millis*9/10
}
