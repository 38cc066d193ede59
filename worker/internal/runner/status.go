package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/worker/internal/checkpoint"
	"github.com/galestream/gale/worker/internal/mesh"
	"github.com/galestream/gale/zkstate"
)

// maxStatusLines limits each list in a heartbeat.
const maxStatusLines = 8

// Stats is the engine's, with the state of the checkpoints, and with why this worker cannot restore its state.
func (r *Runner) Stats() map[int]stats.Task {
	figures := r.setup.Engine.Stats()
	problem := r.participant.restoreProblem()
	for id, task := range figures {
		if problem != "" {
			task.Started, task.StartError = false, problem
		}
		task.Warnings = append(task.Warnings, r.queryWarnings(id)...)
		if id == mesh.CoordinatorTask {
			task.Checkpoints = r.coordinator.describe()
		}
		figures[id] = task
	}
	return figures
}

func (c *coordinator) describe() *stats.Checkpoints {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.machine.Status()
	s := &stats.Checkpoints{
		Run: status.Run, DurationMillis: status.Took.Milliseconds(), Restoring: status.Phase == checkpoint.Restoring,
		Rollbacks: status.Rollbacks, LastCause: zkstate.Abridge(status.Cause, zkstate.MaxProblemBytes),
		Problems: abridged(c.problems()), StateBytes: c.stateBytes, RecentRollbacks: c.rollbacks, Finished: status.IsFinished,
	}
	if c.last != nil {
		s.Last, s.Bytes, s.AgeMillis = c.last.Number, c.last.Bytes, max(0, time.Since(c.last.Time).Milliseconds())
		s.Copies, s.Shared = copiesOf(c.last.Manifest)
	}
	for _, m := range c.members {
		s.Restoring = s.Restoring && !m.report.CannotRestore
	}
	if s.Restoring {
		s.StillMillis = time.Since(c.progressedAt).Milliseconds()
	}
	if status.Phase < checkpoint.Flowing {
		s.Starting = abridged(c.awaited(status))
	}
	if status.Phase > checkpoint.Flowing {
		s.Open, s.OpenAgeMillis = status.Open.Number, (time.Since(c.born) - status.OpenedAt).Milliseconds()
		s.WaitingFor = abridged(c.awaited(status))
	}
	return s
}

// copiesOf goes by a checkpoint's manifest, which is written last, and to the same places as its other new files. A holder
// is a host, or the shared store's URL.
func copiesOf(f manifest.File) (copies int, isShared bool) {
	isURL := func(holder string) bool {
		return strings.HasPrefix(holder, "file:") || strings.HasPrefix(holder, "s3:")
	}
	return len(f.Holders), slices.ContainsFunc(f.Holders, isURL)
}

func stateBytesOf(m *manifest.Manifest) map[string]int64 {
	sizes := map[string]int64{}
	for id, component := range m.Components {
		if len(component.States) == 0 {
			continue
		}
		var size int64
		for _, tables := range component.Tables {
			for _, table := range tables {
				size += table.Bytes
			}
		}
		for _, entries := range component.Values {
			for name, value := range entries {
				size += int64(len(name) + len(value))
			}
		}
		sizes[id] = size
	}
	return sizes
}

// noteRollback is called under the lock.
func (c *coordinator) noteRollback(cause string) {
	latest := stats.Rollback{Time: time.Now(), Cause: zkstate.Abridge(cause, zkstate.MaxProblemBytes)}
	c.rollbacks = append([]stats.Rollback{latest}, c.rollbacks[:min(len(c.rollbacks), maxStatusLines-1)]...)
}

// awaited says in words what the coordinator waits for.
func (c *coordinator) awaited(status checkpoint.Status) (lines []string) {
	switch status.Phase {
	case checkpoint.Pausing:
		return []string{"the end of a pause, since runs keep failing"}
	case checkpoint.Claiming:
		return []string{"ZooKeeper, to start the run"}
	case checkpoint.Recording:
		return []string{"the store and ZooKeeper, to commit"}
	}
	for _, name := range status.Awaited {
		switch m := c.members[name]; {
		case m == nil: // a runner that is stopping takes no more steps
		case m.dialError != nil:
			lines = append(lines, fmt.Sprintf("%s to answer: %v", name, m.dialError))
		case status.Phase == checkpoint.Linking:
			lines = append(lines, fmt.Sprintf("%s to answer", name))
		case status.Phase == checkpoint.Restoring:
			lines = append(lines, fmt.Sprintf("%s to restore its state", name))
		case len(m.report.Waiting) == 0:
			lines = append(lines, fmt.Sprintf("%s to store its part", name))
		default:
			lines = append(lines, m.report.Waiting...)
		}
	}
	return lines
}

func (c *coordinator) problems() (lines []string) {
	if c.problem != "" {
		lines = append(lines, c.problem)
	}
	hasOneCopy := false
	for _, name := range slices.Sorted(maps.Keys(c.members)) {
		r := c.members[name].report
		hasOneCopy = hasOneCopy || r.HasOneCopy
		if r.Problem != "" {
			lines = append(lines, fmt.Sprintf("%s: %s", name, r.Problem))
		}
	}
	if hasOneCopy {
		lines = append(lines, "checkpoints have one copy only, which a lost disk would take with it: start a supervisor on another host, or set gale.state.url")
	}
	return lines
}

func abridged(lines []string) (short []string) {
	for _, line := range lines[:min(len(lines), maxStatusLines)] {
		short = append(short, zkstate.Abridge(line, zkstate.MaxProblemBytes))
	}
	if more := len(lines) - len(short); more > 0 {
		short = append(short, fmt.Sprintf("and %d more", more))
	}
	return short
}
