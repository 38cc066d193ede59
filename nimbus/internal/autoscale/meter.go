package autoscale

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

// A Reading is a task's latest heartbeat.
type Reading struct {
	Component, Host string
	Stats           stats.Task
}

// A Meter turns one topology's heartbeats into a [History]. Rates go by each worker's own clock.
type Meter struct {
	History History
	// last is by task id, and nil after an interruption. lastAt is when it was read.
	last   map[int]Reading
	lastAt time.Time
	// generation is that of the assignment which last belongs to.
	generation int64
}

// Interrupt says that the topology is not running steadily, so that what has been measured no longer describes it.
func (m *Meter) Interrupt() { m.History, m.last = History{}, nil }

// Observe takes a reading of every task, by its id, and keeps a history of that length.
func (m *Meter) Observe(t *graph.Topology, generation int64, readings map[int]Reading, now time.Time, length time.Duration) {
	if !areRunning(readings) {
		m.Interrupt()
		return
	}
	if m.last == nil || generation != m.generation || haveRestarted(m.last, readings) {
		m.Interrupt()
		if !m.lastAt.IsZero() {
			m.History.Pause = now.Sub(m.lastAt)
		}
		m.last, m.lastAt, m.generation = readings, now, generation
		return
	}
	for id, r := range readings {
		if r.Stats.Millis == m.last[id].Stats.Millis {
			return // its worker has yet to report again
		}
	}
	sample := Sample{Start: m.lastAt, End: now, Loads: loadsBetween(t, m.last, readings), Cores: coresBetween(m.last, readings)}
	m.History, m.last, m.lastAt = m.History.With(sample, length), readings, now
}

func areRunning(readings map[int]Reading) bool {
	for _, r := range readings {
		if c := r.Stats.Checkpoints; !r.Stats.Started || c != nil && len(c.Starting) > 0 {
			return false
		}
	}
	return len(readings) > 0
}

// haveRestarted reports whether a worker has begun again between two readings, or the topology has rolled back.
func haveRestarted(before, after map[int]Reading) bool {
	for id, r := range after {
		then, now := before[id].Stats, r.Stats
		hasRolledBack := then.Checkpoints != nil && now.Checkpoints != nil && then.Checkpoints.Run != now.Checkpoints.Run
		if now.Millis < then.Millis || now.Progress < then.Progress || hasRolledBack {
			return true
		}
	}
	return false
}

// An interval is the time between two heartbeats of one task.
type interval struct{ then, now stats.Task }

// rate returns how much a figure grew in a second.
func (i interval) rate(figure func(stats.Task) float64) float64 {
	return (figure(i.now) - figure(i.then)) * 1000 / float64(i.now.Millis-i.then.Millis)
}

// share returns the part of the time that a count of milliseconds took.
func (i interval) share(millis func(stats.Load) int64) float64 {
	perSecond := i.rate(func(t stats.Task) float64 { return float64(millis(t.Load)) })
	return min(max(perSecond/1000, 0), 1)
}

func loadsBetween(t *graph.Topology, before, after map[int]Reading) map[string]Load {
	intervals := map[string][]interval{}
	for _, id := range slices.Sorted(maps.Keys(after)) {
		r := after[id]
		intervals[r.Component] = append(intervals[r.Component], interval{before[id].Stats, r.Stats})
	}
	loads := make(map[string]Load, len(t.Components))
	for _, c := range t.Components {
		loads[c.ID] = loadOf(c, intervals[c.ID])
	}
	return loads
}

func loadOf(c graph.Component, tasks []interval) Load {
	load := Load{From: map[string]float64{}}
	for _, task := range tasks {
		busy := task.share(func(l stats.Load) int64 { return l.BusyMillis })
		load.Work += busy
		load.Busiest = max(load.Busiest, busy)
		load.Held += task.share(func(l stats.Load) int64 { return l.BlockedMillis }) / float64(len(tasks))
		load.QueueGrowth += task.rate(func(t stats.Task) float64 { return float64(t.Queued) })
		load.Stuck = load.Stuck || task.now.StuckMillis > 0
		load.HottestKey = max(load.HottestKey, task.now.HottestShare)
		load.Undelivered += heldUpRows(task.now)
		if c.Spout {
			load.Rate += max(0, task.rate(func(t stats.Task) float64 { return emitted(c, t) }))
			load.Backlog = load.Backlog.plus(task)
			load.BytesLeft += task.now.Metrics[stats.BacklogBytes]
		}
		for _, in := range c.Inputs {
			executed := max(0, task.rate(func(t stats.Task) float64 { return float64(inputOf(t, in).Executed) }))
			load.Rate += executed
			load.From[in.Source] += executed
			load.Failed += task.rate(func(t stats.Task) float64 { return float64(inputOf(t, in).Failed) })
		}
	}
	return load
}

// heldUpRows is 0 unless a sink says that its store holds it up. Rows also gather, by design, until a checkpoint or a file's end.
func heldUpRows(sink stats.Task) float64 {
	blamesStore := func(warning string) bool { return strings.Contains(warning, stats.RowsAreUndelivered) }
	if !slices.ContainsFunc(sink.Warnings, blamesStore) {
		return 0
	}
	return sink.Metrics[stats.UndeliveredRows]
}

// emitted counts a stream's records where they are read, and not again at each operator that is fused with the source.
func emitted(spout graph.Component, t stats.Task) (count float64) {
	operators := spout.Operators()
	for _, o := range t.Outputs {
		if len(operators) == 0 || o.Stream == operators[0] {
			count += float64(o.Emitted)
		}
	}
	return count
}

func inputOf(t stats.Task, in graph.Input) stats.Input {
	for _, counted := range t.Inputs {
		if counted.Source == in.Source && counted.Stream == in.Stream {
			return counted
		}
	}
	return stats.Input{}
}

// plus adds one task's backlog to b, which is nil until a task reports one. Kafka's lag comes second, since it
// also counts the records that only await a checkpoint.
func (b *Backlog) plus(task interval) *Backlog {
	_, isKafka := task.now.Metrics[stats.KafkaLag]
	for _, gauge := range []string{stats.BacklogRecords, stats.KafkaLag} {
		_, wasReported := task.then.Metrics[gauge]
		size, isReported := task.now.Metrics[gauge]
		if !wasReported || !isReported {
			continue
		}
		sum := Backlog{Size: max(0, size), IsPartitioned: isKafka}
		sum.Growth = task.rate(func(t stats.Task) float64 { return t.Metrics[gauge] })
		if b != nil {
			sum.Size, sum.Growth = sum.Size+b.Size, sum.Growth+b.Growth
		}
		return &sum
	}
	return b
}

// coresBetween adds up the machines. Several workers on one share its cores and its idle time.
func coresBetween(before, after map[int]Reading) Cores {
	type machine struct{ cores, used, idle float64 }
	machines := map[string]machine{}
	for id, r := range after {
		task := interval{before[id].Stats, r.Stats}
		if task.then.Processors == nil || task.now.Processors == nil {
			continue
		}
		m := machines[r.Host]
		m.cores = float64(task.now.Processors.Cores)
		m.used += max(0, task.rate(func(t stats.Task) float64 { return float64(t.Processors.UsedMillis) })/1000)
		m.idle = task.rate(func(t stats.Task) float64 { return float64(t.Processors.IdleMillis) }) / 1000
		machines[r.Host] = m
	}
	total := Cores{Machines: len(machines)}
	for _, m := range machines {
		total.All += m.cores
		total.Used += m.used
		total.Spare += max(0, min(m.idle, m.cores-m.used))
	}
	return total
}
