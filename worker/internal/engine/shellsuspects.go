package engine

import (
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
)

// This file finds the tuple that kills a checkpointed shell bolt's child, when the child dies with several in its hands.
//
// Each of those tuples gets a limit: while a later child holds it, that child may hold only half as many in all. So every
// death halves the company of the deadly tuple, until a child dies with that one alone, and it can be blamed.

const (
	noHoldLimit = math.MaxInt
	// maxHoldLimits is the most that a worker keeps from earlier deaths.
	maxHoldLimits = 1 << 16
	// childPoll is how often a task looks whether its child has let go of enough tuples.
	childPoll = 5 * time.Millisecond
	// leastChildPatience is how long it waits for that, unless the ticks are slower or the message timeout is short.
	leastChildPatience = 5 * time.Second
)

// holdLimits are a worker's. They outlive runs, and last until their tuples are acked, or childWatchTime after a death.
type holdLimits struct {
	// until is a [flow.Layout.Now], or 0 while there are none.
	until atomic.Int64

	mu     sync.Mutex
	limits map[fingerprint]int
}

func (h *holdLimits) areInForce(layout *flow.Layout) bool {
	until := h.until.Load()
	if until == 0 || int64(layout.Now()) < until {
		return until != 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.until.Load() == until {
		h.limits = nil
		h.until.Store(0)
	}
	return false
}

// halve is given the tuples with which a child has died.
func (h *holdLimits) halve(tuples []fingerprint, now time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.limits == nil || len(h.limits) > maxHoldLimits {
		h.limits = map[fingerprint]int{}
	}
	halved := make(map[fingerprint]int, len(tuples))
	for _, tuple := range tuples {
		company := len(tuples)
		// The count may be above the old limit, since a child that fails its tuples is given more while it ends.
		if old, isKnown := h.limits[tuple]; isKnown {
			company = min(company, old)
		}
		halved[tuple] = max(company/2, 1)
	}
	maps.Copy(h.limits, halved)
	h.until.Store(int64(now + childWatchTime))
}

func (h *holdLimits) of(tuple fingerprint) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if limit, isKnown := h.limits[tuple]; isKnown {
		return limit
	}
	return noHoldLimit
}

// lift is for a tuple that a child has acked.
func (h *holdLimits) lift(tuple fingerprint) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.limits, tuple)
	if len(h.limits) == 0 {
		h.until.Store(0)
	}
}

// A childGate keeps one run's child within the limits of the tuples that it is given.
type childGate struct {
	// inputs is nil unless the task has a child and heeds the limits.
	inputs *childInputs
	// limit, unless 0, applies for as long as the child holds any tuple up to the id limitedID.
	limit     int
	limitedID int64
	// awaited, unless 0, is the limit that the next tuple has been waiting for since waitingSince.
	awaited      int
	waitingSince time.Duration
}

// A childEnd is what is known of the work of a lost child.
type childEnd struct {
	// culprit is a copy of the only tuple that it can have been working on, or nil.
	culprit *flow.Tuple
	// hasFailedSeveral says that its last act was to fail several tuples, so that none of them stands out.
	hasFailedSeveral bool
}

// noteChildEnd is given the tuples that a lost child failed as its last act.
func (f *checkpointedFeed) noteChildEnd(inputs *childInputs, failed []fingerprint) {
	held := inputs.awaitingAck()
	f.childEnd = childEnd{culprit: inputs.inProgress(), hasFailedSeveral: len(failed) > 1}
	if len(held) == 1 && len(failed) == 0 && inputs.hasConsumedAll() {
		f.childEnd.culprit = held[0].Copy()
	}
	suspects := failed
	for _, t := range held {
		suspects = append(suspects, fingerprintOf(f.component, t))
	}
	if len(suspects) > 0 {
		f.engine.holdLimits.halve(suspects, f.layout.Now())
	}
}

func (f *checkpointedFeed) limitsChild() bool {
	return f.childGate.inputs != nil && f.engine.holdLimits.areInForce(f.layout)
}

// isLimited reports whether t must pass [checkpointedFeed.admitToChild].
func (f *checkpointedFeed) isLimited(t *flow.Tuple) bool {
	return f.limitsChild() && (f.childGate.limit != 0 || f.engine.holdLimits.of(fingerprintOf(f.component, t)) != noHoldLimit)
}

// admitToChild reports whether t may be handed over now, by itself. If not, [checkpointedFeed.waitsForChild] says for how long.
func (f *checkpointedFeed) admitToChild(t *flow.Tuple) bool {
	if !f.isLimited(t) {
		return true
	}
	g := &f.childGate
	held, oldestID, nextID := g.inputs.countAwaitingAck()
	if oldestID > g.limitedID {
		g.limit = 0
	}
	own := f.engine.holdLimits.of(fingerprintOf(f.component, t))
	limit := own
	if g.limit != 0 {
		limit = min(own, g.limit)
	}
	if held >= limit {
		g.awaited, g.waitingSince = limit, f.layout.Now()
		return false
	}
	if own != noHoldLimit {
		g.limit, g.limitedID = limit, nextID
	}
	return true
}

// waitsForChild reports whether the child may get only ticks. One that needs more input to let go of its tuples is soon
// freed from all limits, for the rest of the run.
func (f *checkpointedFeed) waitsForChild() bool {
	g := &f.childGate
	if g.awaited == 0 {
		return false
	}
	held, _, _ := g.inputs.countAwaitingAck()
	patience := min(max(leastChildPatience, f.tickInterval*5/2), config.MessageTimeout.Get(f.engine.setup.Config)/2)
	if held < g.awaited {
		g.awaited = 0
	} else if f.layout.Now()-g.waitingSince >= patience {
		*g = childGate{}
	}
	return g.awaited != 0
}
