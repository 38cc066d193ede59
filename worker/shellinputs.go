package worker

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/worker/internal/multilang"
)

const (
	// heldOverhead is about what it takes to remember a tuple, beside its own bytes.
	heldOverhead = 100
	// A child whose acks do not show that it is alive gets a heartbeat after each tuple, so that none waits behind a
	// backlog, or after each quietStride if it gets through a tuple within quickTuple.
	quietStride = 8
	quickTuple  = time.Millisecond
)

// childInputs are the tuples that one child of a shell bolt has been given, numbered from 1.
//
// A child reads in order. So it has consumed a tuple once it has settled that or a later one, or has answered a later
// heartbeat. Only then is the tuple counted as executed, and its credit returned.
type childInputs struct {
	task *task
	// lifetime is how long a tuple is remembered: until its trees must have timed out.
	lifetime time.Duration
	maxBytes int
	progress chan struct{}

	mu sync.Mutex
	// held are neither acked nor failed. None has an id below oldest, and those up to forgotten may have been dropped.
	held                     map[int64]heldTuple
	heldBytes                int
	given, oldest, forgotten int64

	unconsumed []givenRun
	// waiting counts the tuples in unconsumed.
	waiting       int
	latestSettled int64
	heartbeats    int64
	syncs         int64
	// tickHeartbeat is the one that followed the last tick.
	tickHeartbeat int64
	// quiet says that it took a heartbeat to learn that the last run was consumed.
	quiet        bool
	quick        bool
	lastConsumed time.Duration
}

type heldTuple struct {
	tuple *flow.Tuple
	given time.Duration
}

// A givenRun is a part of a batch that was written at one time.
type givenRun struct {
	batch  flow.Batch
	tuples []flow.Tuple
	bytes  int
	given  time.Duration
	// last is the id of its last tuple, and heartbeat the number of the first one after it.
	last, heartbeat int64
	// mark is the watermark that follows it, if any.
	mark *flow.Mark
}

func newChildInputs(t *task) *childInputs {
	conf := t.engine.conf
	in := &childInputs{
		task: t, lifetime: math.MaxInt64, maxBytes: int(config.WorkerMemoryMB.Get(conf) * (1 << 20) / 4),
		progress: make(chan struct{}, 1), held: map[int64]heldTuple{}, quiet: true,
	}
	if config.EnableTimeouts.Get(conf) {
		in.lifetime = 2 * config.MessageTimeout.Get(conf)
	}
	return in
}

// awaitUnconsumed waits until at most that many tuples are unconsumed, and reports whether ctx lasted.
func (in *childInputs) awaitUnconsumed(ctx context.Context, most int) bool {
	for ctx.Err() == nil {
		if room, _ := in.room(most); room >= 0 {
			return true
		}
		select {
		case <-in.progress:
		case <-ctx.Done():
		}
	}
	return false
}

// room returns how many tuples it takes to have most unconsumed, and how many may go between two heartbeats.
func (in *childInputs) room(most int) (room, stride int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch room = most - in.waiting; {
	case !in.quiet:
		return room, (most + 1) / 2 // one half is topped up while the child works on the other
	case in.quick:
		return room, quietStride
	}
	return room, 1
}

// give numbers tuples that are about to be written, and returns the first's id.
func (in *childInputs) give(batch flow.Batch, tuples []flow.Tuple) (first int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	run := givenRun{batch: batch, tuples: tuples, given: in.task.engine.layout.Now(), heartbeat: in.heartbeats + 1}
	for i := range tuples {
		in.given++
		in.held[in.given] = heldTuple{&tuples[i], run.given}
		run.bytes += tuples[i].Size()
	}
	run.last = in.given
	in.heldBytes += run.bytes + heldOverhead*len(tuples)
	in.unconsumed, in.waiting = append(in.unconsumed, run), in.waiting+len(tuples)
	return in.given - int64(len(tuples)) + 1
}

// mark passes m on once the child has consumed all that came before it.
func (in *childInputs) mark(m flow.Mark) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if last := len(in.unconsumed) - 1; last >= 0 {
		in.unconsumed[last].mark = &m
	} else {
		in.task.outbox.Mark(m)
	}
}

// giveTick reports whether the child has consumed the last tick. If so, it must be sent another, and a heartbeat.
func (in *childInputs) giveTick() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.syncs < in.tickHeartbeat {
		return false
	}
	in.tickHeartbeat = in.heartbeats + 1
	return true
}

func (in *childInputs) countHeartbeat() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.heartbeats++
}

// synced counts a sync. One that nothing asked for, as pystorm sends after an error, only returns credit early.
func (in *childInputs) synced() {
	in.mu.Lock()
	in.syncs = min(in.syncs+1, in.heartbeats)
	in.mu.Unlock()
	in.release()
}

// find returns an anchor. It is nil for a tick, and for a tuple that has been forgotten.
func (in *childInputs) find(idJSON string) (*flow.Tuple, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	id, err := in.parse(idJSON)
	held, isHeld := in.held[id]
	if err == nil && !isHeld && id > in.forgotten {
		err = errAnchorSettled
	}
	return held.tuple, err
}

// take returns the tuple that the child is settling, or nil if there is nothing left to do about it.
func (in *childInputs) take(idJSON string) (*flow.Tuple, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	id, err := in.parse(idJSON)
	in.latestSettled = max(in.latestSettled, id)
	return in.drop(id), err
}

func (in *childInputs) parse(idJSON string) (int64, error) {
	id, err := multilang.InputID(idJSON)
	if err != nil || id != tickID && (id < 1 || id > in.given) {
		return 0, fmt.Errorf("the child was given no tuple with the id %.80s", idJSON)
	}
	return id, nil
}

func (in *childInputs) drop(id int64) *flow.Tuple {
	held, isHeld := in.held[id]
	if isHeld {
		delete(in.held, id)
		in.heldBytes -= held.tuple.Size() + heldOverhead
	}
	return held.tuple
}

// release returns the credit for what has been consumed. The child was busy with a run from when it had both been
// given it and finished the one before.
func (in *childInputs) release() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.unconsumed) > 0 && (in.unconsumed[0].last <= in.latestSettled || in.unconsumed[0].heartbeat <= in.syncs) {
		in.quiet = in.unconsumed[0].last > in.latestSettled
		in.finishRun()
		in.task.markWorked()
	}
}

// writeOff returns the credit for what a lost child did not consume.
func (in *childInputs) writeOff() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.unconsumed) > 0 {
		in.finishRun()
	}
}

func (in *childInputs) finishRun() {
	run, now := in.unconsumed[0], in.task.engine.layout.Now()
	in.unconsumed[0] = givenRun{}
	in.unconsumed, in.waiting = in.unconsumed[1:], in.waiting-len(run.tuples)
	busy := now - max(run.given, in.lastConsumed)
	in.lastConsumed, in.quick = now, busy < quickTuple*time.Duration(len(run.tuples))
	in.task.outbox.Executed(run.tuples, busy, now)
	in.task.inbox.Done(run.batch, flow.Amount{Tuples: len(run.tuples), Bytes: run.bytes}, busy, now)
	if run.mark != nil {
		in.task.outbox.Mark(*run.mark)
	}
	nudge(in.progress)
}

// forgetOld keeps a child that never acks from filling the memory. It returns the tracked tuples that it had to drop
// before their time.
func (in *childInputs) forgetOld() (untimely []*flow.Tuple) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for now := in.task.engine.layout.Now(); in.oldest <= in.given; in.oldest++ {
		held, isHeld := in.held[in.oldest]
		if !isHeld {
			continue
		}
		expired := now-held.given > in.lifetime
		if !expired && in.heldBytes <= in.maxBytes {
			break
		}
		if in.forgotten = in.oldest; in.drop(in.oldest).Tracked() && !expired {
			untimely = append(untimely, held.tuple)
		}
	}
	return untimely
}
