package flow

import (
	"time"

	"github.com/galestream/gale/internal/config"
)

// maxWindowBytes is enough to keep a fast link busy across a data centre's round trip.
const maxWindowBytes = 8 << 20

// localShare is the most that a sender in the same worker gets. Its credit returns at once, so more would only push
// the queued tuples out of the processor's cache.
var localShare = Amount{8 * batchTuples, 8 * batchBytes}

// runTime is how much work a wide shuffle may deal to one task before it moves on to the next.
const runTime = 100 * time.Microsecond

// A window decides how much may queue for one task: as much as it executes within the layout's horizon.
type window struct {
	horizon     time.Duration
	concurrency int
	most        Amount
	// rate is tuples per second of busy time. It starts at 0, so the window grows only as tuples are executed.
	rate float64
	// stretch is how much more than localShare it takes to keep the task busy across the senders' round trips.
	stretch Amount
	// senders were heard since rotated, and earlier is how many were heard in the horizon before that.
	senders map[int]struct{}
	earlier int
	rotated time.Duration
}

func newWindow(layout *Layout, component *Component, neighbours int) window {
	return window{
		horizon: layout.horizon, concurrency: component.Concurrency, senders: map[int]struct{}{},
		most: Amount{config.QueueTuples.Get(component.Config), min(maxWindowBytes, layout.memory/16/neighbours)},
	}
}

func (w *window) heard(sender int) { w.senders[sender] = struct{}{} }

// observe averages the rate over the last half horizon of busy time.
func (w *window) observe(tuples int, busy, now time.Duration) {
	seconds := max(busy/time.Duration(w.concurrency), time.Nanosecond).Seconds()
	weight := min(1, seconds/(w.horizon.Seconds()/2))
	w.rate += weight * (float64(tuples)/seconds - w.rate)
	if now-w.rotated > w.horizon {
		w.earlier, w.rotated = len(w.senders), now
		clear(w.senders)
	}
}

// adapt follows a batch from another worker. The stretch grows while the task is about to run dry, doubling in each
// round trip, and shrinks while a queue stands, which only adds latency.
func (w *window) adapt(executed, queued Amount) {
	switch {
	case queued.exceeds(localShare):
		w.stretch = Amount{max(0, w.stretch.Tuples-executed.Tuples/2), max(0, w.stretch.Bytes-executed.Bytes/2)}
	case !queued.plus(queued).exceeds(localShare):
		w.stretch = w.stretch.plus(executed).atMost(w.most)
	}
}

func (w *window) run() int { return min(int(w.rate*runTime.Seconds()), batchTuples) }

// share returns one sender's part of the window.
func (w *window) share(local bool) Amount {
	senders := max(1, len(w.senders), w.earlier)
	tuples := min(int(w.rate*w.horizon.Seconds()), w.most.Tuples)
	share := Amount{tuples / senders, w.most.Bytes / senders}
	if local {
		share = share.atMost(localShare)
	} else {
		share = share.atMost(localShare.plus(w.stretch))
	}
	// However slow the calls are, each of the concurrent ones must have a tuple; and a sender tops up a quarter at a time.
	share.Tuples = max(share.Tuples, (w.concurrency*4/3+senders-1)/senders)
	return share
}
