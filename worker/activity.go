package worker

import (
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/stats"
)

// The bits of [activity.signs].
const (
	// worked says that the current instance has got through a call of NextTuple or Execute.
	worked uint32 = 1 << iota
	// moved says that a call has returned since the watchdog last looked.
	moved
)

// An activity follows where a task's time goes. The clock is read only when the task starts or stops waiting.
type activity struct {
	layout *flow.Layout
	signs  atomic.Uint32
	// inCode runs while the component's code does, which includes a bolt's emits that wait for credit.
	inCode flow.Stopwatch
	// heldBack runs while a spout waits for credit, or for its pending limit.
	heldBack flow.Stopwatch
	// inline says that the task's own goroutine is calling the component. It belongs to that goroutine.
	inline bool
	// callStarts has an entry for each of a concurrent bolt's goroutines, which is 0 between calls.
	callStarts []atomic.Int64
	// stuck is how long a call has lasted, once that is too long.
	stuck atomic.Int64
}

// markWorked is on the path of every tuple, so it nearly always only loads.
func (a *activity) markWorked() {
	if a.signs.Load() != worked|moved {
		a.signs.Store(worked | moved)
	}
}

// clear reports whether sign was set.
func (a *activity) clear(sign uint32) bool { return a.signs.And(^sign)&sign != 0 }

func (a *activity) setInline(inline bool) {
	if inline && !a.inline {
		a.inCode.Start(a.layout.Now())
	} else if a.inline && !inline {
		a.inCode.Stop(a.layout.Now())
		a.signs.Or(moved)
	}
	a.inline = inline
}

// rest is for the task's own goroutine, when it is about to wait: defer a.setInline(a.rest()).
func (a *activity) rest() (wasInline bool) {
	wasInline = a.inline
	a.setInline(false)
	return wasInline
}

// addLoad fills in the time figures of a task's statistics.
func (t *task) addLoad(figures *stats.Task) {
	now := t.layout.Now()
	busy, _ := t.inCode.Read(now)
	blocked, _ := t.outbox.Blocked.Read(now)
	heldBack, _ := t.heldBack.Read(now)
	if t.isShell { // its time is the child's, which stands still while an emit waits
		for _, input := range figures.Inputs {
			busy += time.Duration(input.ExecuteNanos)
		}
	}
	calls := int64(t.component.Concurrency)
	figures.Load.BusyMillis = max(0, busy-blocked).Milliseconds() / calls
	figures.Load.BlockedMillis = (blocked + heldBack).Milliseconds() / calls
	figures.StuckMillis = time.Duration(t.stuck.Load()).Milliseconds()
}
