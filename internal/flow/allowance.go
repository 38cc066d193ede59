package flow

import "time"

// maxQueuedBytes is the most that may queue for one task. It keeps a fast link busy across a data centre's round trip.
const maxQueuedBytes = 8 << 20

// localShare is the most that a sender in the same worker gets. Its credit returns at once, so more would only push
// the queued tuples out of the processor's cache.
var localShare = Amount{8 * batchTuples, 8 * batchBytes}

// runTime is how much work a wide shuffle may deal to one task before it moves on to the next.
const runTime = 100 * time.Microsecond

// An allowance decides how much may queue for one task: as much as the task executes within a given time.
type allowance struct {
	// queueTime is that time. The rate is averaged over rateTime of busy time, and senders are counted for a period.
	queueTime, rateTime, period time.Duration
	concurrency                 int
	most                        Amount
	// rate is tuples per second of busy time. It starts at 0, so the allowance grows only as tuples are executed.
	rate float64
	// confidence is how much of the rate is what was seen, and not that 0.
	confidence float64
	// stretch is how much more than localShare it takes to keep the task busy across the senders' round trips.
	stretch Amount

	// The allowance is divided among the senders that were heard in this period, or in the one before if more.
	periodNumber            int
	periodStart             time.Duration
	senders, earlierSenders int
}

func newAllowance(horizon time.Duration, concurrency int, most Amount) allowance {
	return allowance{queueTime: horizon, rateTime: horizon / 2, period: horizon, concurrency: concurrency, most: most}
}

// countSender counts a sender once in each period. heardIn is the sender's own note of the last period that counted it.
func (a *allowance) countSender(heardIn *int) {
	if current := a.periodNumber + 1; *heardIn != current {
		*heardIn = current
		a.senders++
	}
}

// observe learns from tuples whose calls took busy in sum.
func (a *allowance) observe(tuples int, busy, now time.Duration) {
	seconds := max(busy/time.Duration(a.concurrency), time.Nanosecond).Seconds()
	weight := min(1, seconds/a.rateTime.Seconds())
	a.rate += weight * (float64(tuples)/seconds - a.rate)
	a.confidence += weight * (1 - a.confidence)
	if now-a.periodStart > a.period {
		a.periodNumber++
		a.periodStart = now
		a.earlierSenders, a.senders = a.senders, 0
	}
}

// adaptStretch learns from tuples that came from another worker. The stretch grows while the task is about to run dry,
// doubling in each round trip, and shrinks while a queue stands, which only adds latency.
func (a *allowance) adaptStretch(executed, queued Amount) {
	switch {
	case queued.exceeds(localShare):
		a.stretch = Amount{max(0, a.stretch.Tuples-executed.Tuples/2), max(0, a.stretch.Bytes-executed.Bytes/2)}
	case !queued.plus(queued).exceeds(localShare):
		a.stretch = a.stretch.plus(executed).atMost(a.most)
	}
}

// runLength returns how many tuples the task executes in runTime. One of many tasks is seldom busy, and so cannot wait for
// the rate to grow.
func (a *allowance) runLength() int {
	if a.confidence == 0 {
		return 0
	}
	return int(min(a.rate/a.confidence*runTime.Seconds(), batchTuples))
}

// share returns one sender's limit.
func (a *allowance) share(isLocal bool) Amount {
	senders := max(1, a.senders, a.earlierSenders)
	tuples := min(int(a.rate*a.queueTime.Seconds()), a.most.Tuples)
	share := Amount{tuples / senders, a.most.Bytes / senders}
	if isLocal {
		share = share.atMost(localShare)
	} else {
		share = share.atMost(localShare.plus(a.stretch))
	}
	// However slow the calls are, each of the concurrent ones must have a tuple; and a sender tops up a quarter at a time.
	share.Tuples = max(share.Tuples, (a.concurrency*4/3+senders-1)/senders)
	return share
}
