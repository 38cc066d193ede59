package zkstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/stats"
)

// WriteHeartbeats stores one worker's heartbeats, by task id, in as few requests as their size allows. Each names the
// worker's slot and generation. It fails with [ErrSuperseded] if the assignment disagrees, and with [ErrGone] if there
// is none. A heartbeat whose statistics cannot be stored is written without them, and the error says so.
func (c *Client) WriteHeartbeats(ctx context.Context, topologyID string, beats map[int]Heartbeat) error {
	if len(beats) == 0 {
		return nil
	}
	l, err := c.awaitLink(ctx)
	if err != nil {
		return err
	}
	tasks := slices.Sorted(maps.Keys(beats))
	records, unstorable := make(map[string][]byte, len(tasks)), error(nil)
	for _, task := range tasks {
		beat := pulse{Heartbeat: beats[task]}
		if task == tasks[0] {
			beat.Worker = summarize(beats)
		}
		beat.Version = recordVersion
		data, err := encode(beat)
		if err != nil {
			unstorable = fmt.Errorf("the statistics of task %d were left out of its heartbeat: %w", task, err)
			beat.Stats = stats.Task{
				Started: beat.Stats.Started, Idle: beat.Stats.Idle, Progress: beat.Stats.Progress,
				Queued: beat.Stats.Queued, CallMillis: beat.Stats.CallMillis,
			}
			if data, err = encode(beat); err != nil {
				return err
			}
		}
		records[l.paths.heartbeat(topologyID, task)] = data
	}
	if err := l.writeHeartbeats(ctx, topologyID, beats[tasks[0]].WorkerID, records); err != nil {
		return err
	}
	return unstorable
}

// DrainingBeat is the heartbeat interval while nimbus waits for a topology to drain. It is short, but a large topology
// keeps to what a ZooKeeper ensemble bears: each worker's beat is one request, which rewrites a znode for each of its tasks.
func (a Assignment) DrainingBeat() time.Duration {
	const shortest, requestsPerSecond, znodesPerSecond = 200 * time.Millisecond, 500, 5000
	return max(shortest, time.Duration(len(a.Workers))*time.Second/requestsPerSecond, time.Duration(a.Tasks())*time.Second/znodesPerSecond)
}

// A pulse is the heartbeat of a worker's lowest task, which also speaks for the others.
type pulse struct {
	Heartbeat
	Worker *stats.Task `json:"worker,omitempty"`
}

func summarize(beats map[int]Heartbeat) *stats.Task {
	all := &stats.Task{Started: true, Idle: true}
	for _, beat := range beats {
		all.Started, all.Idle = all.Started && beat.Stats.Started, all.Idle && beat.Stats.Idle
		all.Progress += beat.Stats.Progress
		all.StartError = max(all.StartError, beat.Stats.StartError)
		if c := beat.Stats.Checkpoints; c != nil && (c.Restoring || c.Finished) {
			all.Checkpoints = &stats.Checkpoints{Restoring: c.Restoring, StillMillis: c.StillMillis, Finished: c.Finished}
		}
	}
	return all
}

func (l *link) writeHeartbeats(ctx context.Context, topologyID string, writer launch.WorkerID, records map[string][]byte) error {
	// existing stays nil, which assumes that every znode is there, until a write shows otherwise.
	var existing []string
	for {
		guard, err := l.generationGuard(ctx, topologyID, writer)
		if err != nil {
			return err
		}
		for _, run := range splitBySize(guard, heartbeatOps(records, existing)) {
			if _, err = l.guarded(ctx, guard, run...); err != nil {
				break
			}
		}
		switch {
		case errors.Is(err, errGuard):
			l.cache.forget(watch{path: guard.path})
			existing = nil
		case errors.Is(err, zk.ErrNoNode) && existing == nil, errors.Is(err, zk.ErrNodeExists):
			names, err := l.children(ctx, l.paths.of(workerbeatsDir, topologyID))
			if err != nil {
				return err
			}
			existing = append([]string{}, names...)
			slices.Sort(existing)
		default:
			return err
		}
	}
}

func heartbeatOps(records map[string][]byte, existing []string) []op {
	ops := make([]op, 0, len(records))
	for at, data := range records {
		if _, found := slices.BinarySearch(existing, path.Base(at)); found || existing == nil {
			ops = append(ops, setOp(at, data))
		} else {
			ops = append(ops, createOp(at, data, zk.FlagPersistent))
		}
	}
	return ops
}

// generationGuard returns a check that holds only while the assignment is one that gives the writer its slot.
func (l *link) generationGuard(ctx context.Context, topologyID string, writer launch.WorkerID) (op, error) {
	at := l.paths.of(assignmentsDir, topologyID)
	assignment, err := watchRecord[Assignment](ctx, l, at)
	switch {
	case err != nil:
		return op{}, err
	case !assignment.exists:
		return op{}, ErrGone
	case assignment.record == nil:
		return op{}, fmt.Errorf("%s is damaged", at)
	}
	if w := assignment.record.Worker(writer.SupervisorID, writer.Port); w == nil || w.Generation != writer.Generation {
		return op{}, ErrSuperseded
	}
	return checkOp(at, assignment.stat.Version), nil
}

// A Beat is a heartbeat as read. It is the zero Beat if the task has none from its present worker.
type Beat struct {
	Heartbeat
	// WriteID is ZooKeeper's id of the write that stored it, which changes even if the data does not.
	WriteID int64
}

// Heartbeats reads the heartbeats of all a topology's tasks, by task id, leaving out those of former workers.
func (c *Client) Heartbeats(ctx context.Context, t TopologyState) (map[int]Beat, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	return l.heartbeats(ctx, t)
}

func (l *link) heartbeats(ctx context.Context, t TopologyState) (map[int]Beat, error) {
	var tasks []int
	var writers []launch.WorkerID
	for _, w := range t.Assignment.Workers {
		for _, executor := range w.Executors {
			for task := range executor.All() {
				tasks = append(tasks, task)
				writers = append(writers, w.ID())
			}
		}
	}
	nodes, err := inParallel(len(tasks), func(i int) (node[Heartbeat], error) {
		return readOnce[Heartbeat](ctx, l, l.paths.heartbeat(t.ID, tasks[i]))
	})
	if err != nil {
		return nil, err
	}
	beats := make(map[int]Beat, len(tasks))
	for i, n := range nodes {
		if n.record != nil && n.record.WorkerID == writers[i] {
			beats[tasks[i]] = Beat{*n.record, n.stat.Mzxid}
		}
	}
	return beats, nil
}

// Pulses returns a heartbeat for each of a topology's workers, in the assignment's order. Its statistics only say
// whether all the worker's tasks have started and are idle, the sum of their progress, and whether the job is restoring or has finished.
// They are watched, so the cost grows with workers and not with tasks.
func (l *Leader) Pulses(ctx context.Context, t TopologyState) ([]Beat, error) {
	at := make([]string, len(t.Assignment.Workers))
	for i, w := range t.Assignment.Workers {
		lowest := 0
		if len(w.Executors) > 0 {
			lowest = slices.MinFunc(w.Executors, func(a, b graph.Range) int { return cmp.Compare(a.First, b.First) }).First
		}
		at[i] = l.link.paths.heartbeat(t.ID, lowest)
	}
	nodes, err := watchRecords[pulse](ctx, l.link, awaitCreation, at...)
	pulses := make([]Beat, len(nodes))
	for i, n := range nodes {
		if r := n.record; r != nil && r.Worker != nil && r.WorkerID == t.Assignment.Workers[i].ID() {
			pulses[i] = Beat{r.Heartbeat, n.stat.Mzxid}
			pulses[i].Stats = *r.Worker
		}
	}
	return pulses, err
}
