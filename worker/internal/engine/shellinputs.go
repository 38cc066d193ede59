package engine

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
	// heldOverhead is about what it takes to remember a tuple, beside what the tuple itself pins.
	heldOverhead = 64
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
	instance *instance
	// mostUnconsumed is topology.shellbolt.max.pending.
	mostUnconsumed int
	// lifetime is how long a tuple is remembered: until its trees must have timed out.
	lifetime time.Duration
	// consumed holds a signal when the child has consumed something.
	consumed chan struct{}

	mu sync.Mutex
	// held are neither acked nor failed. None has an id below oldestID, and those up to forgottenID may have been dropped.
	held                          map[int64]heldTuple
	lastID, oldestID, forgottenID int64
	// settledID is the highest that the child has acked or failed.
	settledID int64

	unconsumed       []writtenPart
	unconsumedTuples int
	// heartbeats counts those sent, and syncs those answered. tickHeartbeat is the one that followed the last tick.
	heartbeats, syncs, tickHeartbeat int64

	// These describe the part that was consumed last. isQuiet says that it took a heartbeat to learn of that.
	isQuiet, isQuick bool
	lastConsumed     time.Duration
}

type heldTuple struct {
	tuple   *flow.Tuple
	written time.Duration
}

// A writtenPart is tuples that were written to the child at one time.
type writtenPart struct {
	part
	written time.Duration
	// lastID is that of its last tuple, and heartbeat the number of the first one after it.
	lastID, heartbeat int64
}

func newChildInputs(i *instance) *childInputs {
	in := &childInputs{
		instance: i, mostUnconsumed: config.ShellBoltPending.Get(i.component.Config), lifetime: math.MaxInt64,
		consumed: make(chan struct{}, 1), held: map[int64]heldTuple{}, isQuiet: true,
	}
	if conf := i.engine.setup.Config; config.EnableTimeouts.Get(conf) {
		in.lifetime = 2 * config.MessageTimeout.Get(conf)
	}
	return in
}

// awaitRoom returns how many more tuples the child may be given, and how many may go between two heartbeats. Once it is
// full it must work off half, so that it is topped up in large writes. There is no room if ctx ends first.
func (in *childInputs) awaitRoom(ctx context.Context) (room, stride int) {
	room, stride = in.room()
	if room > 0 {
		return room, stride
	}
	for room < (in.mostUnconsumed+1)/2 {
		select {
		case <-in.consumed:
		case <-ctx.Done():
			return 0, 0
		}
		room, stride = in.room()
	}
	return room, stride
}

func (in *childInputs) room() (room, stride int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	room = in.mostUnconsumed - in.unconsumedTuples
	switch {
	case int64(in.instance.layout.Now()) < in.instance.watchChildUntil.Load():
		return room, 1
	case !in.isQuiet:
		return room, (in.mostUnconsumed + 1) / 2 // one half is topped up while the child works on the other
	case in.isQuick:
		return room, quietStride
	}
	return room, 1
}

// give numbers tuples that are about to be written, with a heartbeat after them. It returns the first one's id.
func (in *childInputs) give(p part) (firstID int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	now, memory := in.instance.layout.Now(), in.instance.memory
	firstID = in.lastID + 1
	for i := range p.tuples {
		in.lastID++
		in.held[in.lastID] = heldTuple{memory.Hold(&p.tuples[i]), now}
	}
	memory.Add(int64(heldOverhead * len(p.tuples)))
	in.unconsumed = append(in.unconsumed, writtenPart{p, now, in.lastID, in.heartbeats + 1})
	in.unconsumedTuples += len(p.tuples)
	return firstID
}

// giveTick reports whether the child has consumed the last tick. If so, it must be sent another, and a heartbeat.
func (in *childInputs) giveTick() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.syncs < in.tickHeartbeat {
		return false
	}
	in.tickHeartbeat = in.heartbeats + 1
	in.instance.tickSince.Store(int64(in.instance.layout.Now()))
	return true
}

func (in *childInputs) countHeartbeat() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.heartbeats++
}

// countSync counts the answer to a heartbeat. One that nothing asked for, as pystorm sends after an error, only returns
// credit early.
func (in *childInputs) countSync() {
	in.mu.Lock()
	in.syncs = min(in.syncs+1, in.heartbeats)
	if in.syncs >= in.tickHeartbeat {
		in.instance.tickSince.Store(0)
	}
	in.mu.Unlock()
	in.finishConsumed()
}

// find returns an anchor. It is nil for a tick, and for a tuple that has been forgotten.
func (in *childInputs) find(idJSON string) (*flow.Tuple, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	id, err := in.parseID(idJSON)
	held, isHeld := in.held[id]
	if err == nil && !isHeld && id > in.forgottenID {
		err = errAnchorSettled
	}
	return held.tuple, err
}

// take returns the tuple that the child is acking or failing, or nil if there is nothing left to do about it.
func (in *childInputs) take(idJSON string) (*flow.Tuple, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	id, err := in.parseID(idJSON)
	in.settledID = max(in.settledID, id)
	return in.drop(id), err
}

// withdraw returns a tuple that could not be written after all, or nil if it is not held.
func (in *childInputs) withdraw(id int64) *flow.Tuple {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.drop(id)
}

func (in *childInputs) parseID(idJSON string) (int64, error) {
	id, err := multilang.InputID(idJSON)
	if err != nil || id != tickID && (id < 1 || id > in.lastID) {
		return 0, fmt.Errorf("the child was given no tuple with the id %.80s", idJSON)
	}
	return id, nil
}

func (in *childInputs) drop(id int64) *flow.Tuple {
	held, isHeld := in.held[id]
	if isHeld {
		delete(in.held, id)
		in.instance.memory.Release(held.tuple)
		in.instance.memory.Add(-heldOverhead)
	}
	return held.tuple
}

// finishConsumed finishes the parts that the child is now known to have consumed.
func (in *childInputs) finishConsumed() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.unconsumed) > 0 {
		oldest := &in.unconsumed[0]
		isSettled := oldest.lastID <= in.settledID
		if !isSettled && oldest.heartbeat > in.syncs {
			return
		}
		in.isQuiet = !isSettled
		in.finishOldest()
		in.instance.noteWork()
	}
}

// inProgress returns a copy of the tuple that the child is working on, or nil if that could be another. It is certain only
// of one that stands alone between an answered heartbeat and the next, when the child has settled all before it.
func (in *childInputs) inProgress() *flow.Tuple {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.unconsumed) == 0 {
		return nil
	}
	oldest := in.unconsumed[0]
	held, isHeld := in.held[oldest.lastID]
	if !isHeld || len(oldest.tuples) != 1 || oldest.heartbeat != in.syncs+1 {
		return nil
	}
	for id := range in.held {
		if id < oldest.lastID {
			return nil
		}
	}
	return held.tuple.Copy()
}

func (in *childInputs) hasConsumedAll() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.unconsumed) == 0
}

// awaitingAck returns the tuples that the child holds, apart from those that need no ack.
func (in *childInputs) awaitingAck() (tuples []*flow.Tuple) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, held := range in.held {
		if held.tuple.Tracked() {
			tuples = append(tuples, held.tuple)
		}
	}
	return tuples
}

// countAwaitingAck counts the tuples of [childInputs.awaitingAck]. If there are none, oldestID is that of the next tuple.
func (in *childInputs) countAwaitingAck() (count int, oldestID, nextID int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	nextID = in.lastID + 1
	oldestID = nextID
	for id, held := range in.held {
		if held.tuple.Tracked() {
			count++
			oldestID = min(oldestID, id)
		}
	}
	return count, oldestID, nextID
}

// finishAll finishes what a lost child did not consume, so that its credit returns.
func (in *childInputs) finishAll() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.instance.tickSince.Store(0)
	for len(in.unconsumed) > 0 {
		in.finishOldest()
	}
}

// finishOldest takes the child to have been busy with a part from when it had both been given it, and finished the one before.
func (in *childInputs) finishOldest() {
	oldest := in.unconsumed[0]
	in.unconsumed[0] = writtenPart{}
	in.unconsumed = in.unconsumed[1:]
	in.unconsumedTuples -= len(oldest.tuples)

	now := in.instance.layout.Now()
	busy := now - max(oldest.written, in.lastConsumed)
	in.lastConsumed = now
	in.isQuick = busy < quickTuple*time.Duration(len(oldest.tuples))
	oldest.finish(busy, now)
	nudge(in.consumed)
}

// forgetOld keeps a child that never acks from filling the memory. It returns the tracked tuples that it had to drop
// before their trees timed out.
func (in *childInputs) forgetOld() (early []*flow.Tuple) {
	in.mu.Lock()
	defer in.mu.Unlock()
	now := in.instance.layout.Now()
	for ; in.oldestID <= in.lastID; in.oldestID++ {
		held, isHeld := in.held[in.oldestID]
		if !isHeld {
			continue
		}
		hasExpired := now-held.written > in.lifetime
		if !hasExpired && !in.instance.memory.Full() {
			break
		}
		in.drop(in.oldestID)
		in.forgottenID = in.oldestID
		if held.tuple.Tracked() && !hasExpired {
			early = append(early, held.tuple)
		}
	}
	return early
}
