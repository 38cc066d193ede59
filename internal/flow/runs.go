package flow

import "iter"

// This file starts and ends the runs of a checkpointed topology. Between two runs nothing moves: what an ordinary spout
// emits then waits in its backlog.

// A Notice is what a checkpointed task's data plane tells the engine.
type Notice uint8

const (
	// Changed says that a spout has emitted since its last barrier.
	Changed Notice = iota
	// CheckpointWanted says that a spout is nearing its pending limit.
	CheckpointWanted
	// SpoutEnded follows [Task.End].
	SpoutEnded
	// TupleFailed says that [Input.Progress] has a new failure.
	TupleFailed
)

// EndRun empties every queue, and forgets all credit and watermarks. No link may be delivering, and no bolt running.
func (x *Exchange) EndRun() {
	// The senders come first, or they could fill the inputs again.
	for t := range x.localTasks() {
		t.suspend()
	}
	for t := range x.localTasks() {
		if t.Input != nil {
			t.Input.empty()
		}
	}
}

// BeginRun lets the tasks send. Every remote task must have been connected anew.
func (x *Exchange) BeginRun() {
	for t := range x.localTasks() {
		t.resume()
	}
}

func (x *Exchange) localTasks() iter.Seq[*Task] {
	return func(yield func(*Task) bool) {
		for _, t := range x.tasks {
			if t != nil && !yield(t) {
				return
			}
		}
	}
}

func (t *Task) suspend() {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := &t.Output
	o.backlog.clear()
	o.open, o.watermark = nil, Watermark{}
	if t.component.Spout {
		t.Tracker.suspendCoverage()
	}

	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	o.credit.isSuspended, o.credit.unexecuted = true, 0
	for _, l := range o.credit.lanes {
		l.batch, l.tuples, l.room, l.isOpen = nil, 0, Amount{}, false
		l.unexecuted, l.latest, l.watermark = Amount{}, Credit{Limit: o.firstLimit(l)}, Watermark{}
	}
	o.credit.changes.Add(1)
	o.credit.changed.Broadcast()
}

func (t *Task) resume() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.run++
	if t.component.Spout {
		t.Tracker.resumeCoverage()
	}
	t.alertAndSignal()

	o := &t.Output
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	o.credit.isSuspended, o.credit.stopping = false, false
	for _, l := range o.credit.lanes {
		o.endStarvation(l)
	}
}

func (in *Input) empty() {
	in.task.mu.Lock()
	defer in.task.mu.Unlock()
	in.inOrder.end()
	if in.custody != nil {
		in.custody.empty()
	}
	in.watermarks = nil

	in.mu.Lock()
	defer in.mu.Unlock()
	clear(in.senders)
	in.outside, in.queued = line{allowance: in.outside.allowance}, Amount{}
}

// AnnounceFor is [Output.Announce] for what a spout has said since a poll. It sends nothing if the run has ended since,
// because the spout did not know then what it would have to replay.
func (t *Task) AnnounceFor(status *SpoutStatus, e Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isCurrent(status) {
		t.Output.announce(e)
	}
}

// End says that a spout has no more tuples in the run of its last poll. From then on it holds back no watermark.
func (t *Task) End(status *SpoutStatus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isCurrent(status) {
		return
	}
	t.Output.watermark.Idle = true // for [Output.Reached]. Receivers learn it from the end itself
	t.Output.announce(Event{Kind: KindEnd})
	t.wiring.Notify(SpoutEnded)
}

// Run returns how many runs have begun, as [SpoutStatus.Run] does.
func (t *Task) Run() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.run
}

func (t *Task) isCurrent(status *SpoutStatus) bool {
	return status.Run == t.run && !t.Output.credit.isSuspended
}
