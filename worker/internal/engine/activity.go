package engine

import (
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/stats"
)

// The bits of [activity.signs].
const (
	// hasWorked says that the current instance has got through a call of NextTuple or Execute.
	hasWorked uint32 = 1 << iota
	// hasReturned says that a call has returned since the watchdog last looked.
	hasReturned
)

// An activity follows where a task's time goes. The clock is read only when the task starts or stops waiting.
type activity struct {
	layout *flow.Layout
	signs  atomic.Uint32
	// busy runs while the component's code does, which includes a bolt's emits that wait for credit.
	busy flow.Stopwatch
	// heldBack runs while a spout waits for credit, or for its pending limit.
	heldBack flow.Stopwatch
	// isCalling says that the task's own goroutine is in, or between, calls of the component. It belongs to that goroutine.
	isCalling bool
	// tickSince is when the bolt was given the tick that it has yet to get through, or 0. A concurrent bolt's are in callStarts.
	tickSince atomic.Int64
	// callStarts has an entry for each of a concurrent bolt's goroutines, which is 0 between calls.
	callStarts []atomic.Int64
	// stuck is how long a call has lasted, once that is too long.
	stuck atomic.Int64
	// owesNews says that a spout is still to hear of outcomes or of its deactivation, which a drain waits for.
	owesNews atomic.Bool
}

// noteWork says that a call of NextTuple or Execute has returned. It is on the path of every tuple, so it nearly always
// only loads.
func (a *activity) noteWork() {
	if a.signs.Load() != hasWorked|hasReturned {
		a.signs.Store(hasWorked | hasReturned)
	}
}

// takeSign clears a sign, and reports whether it was set.
func (a *activity) takeSign(sign uint32) bool { return a.signs.And(^sign)&sign != 0 }

// setCalling starts or stops counting the time of the task's own goroutine as busy.
func (a *activity) setCalling(isCalling bool) {
	if isCalling == a.isCalling {
		return
	}
	a.isCalling = isCalling
	if isCalling {
		a.busy.Start(a.layout.Now())
	} else {
		a.busy.Stop(a.layout.Now())
		a.signs.Or(hasReturned)
	}
}

// pauseCalling is for the task's own goroutine, when it is about to wait. It returns what to give setCalling afterwards.
func (a *activity) pauseCalling() (wasCalling bool) {
	wasCalling = a.isCalling
	a.setCalling(false)
	return wasCalling
}

// addLoad fills in the time figures of a task's statistics.
func (t *task) addLoad(figures *stats.Task) {
	now := t.layout.Now()
	busy, _ := t.busy.Read(now)
	blocked, _ := t.flow.Output.Blocked.Read(now)
	heldBack, _ := t.heldBack.Read(now)
	busy = max(0, busy-blocked)
	if t.isShell { // its time is the child's
		for _, input := range figures.Inputs {
			busy += time.Duration(input.ExecuteNanos)
		}
	}
	calls := int64(t.component.Concurrency)
	figures.Load.BusyMillis = busy.Milliseconds() / calls
	figures.Load.BlockedMillis = (blocked + heldBack).Milliseconds() / calls
	figures.CallMillis = t.callUnderWay(now).Milliseconds()
	figures.StuckMillis = time.Duration(t.stuck.Load()).Milliseconds()
}

// callUnderWay returns how long the oldest unfinished tick or concurrent call has lasted, or 0 if there is none.
func (t *task) callUnderWay(now time.Duration) (longest time.Duration) {
	for _, start := range []time.Duration{time.Duration(t.tickSince.Load()), t.oldestConcurrentCall()} {
		if start != 0 {
			longest = max(longest, now-start)
		}
	}
	return longest
}
