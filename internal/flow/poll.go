package flow

import "github.com/galestream/gale/internal/flow/track"

// A SpoutStatus is what the engine needs to know before it calls a spout.
type SpoutStatus struct {
	// Outcomes are for the spout's Ack and Fail. The slice is reused by the next poll.
	Outcomes []track.Outcome
	// Room is how many more trees the spout may have pending. It is 0 while any of its tuples awaits credit.
	Room int
	// Emitted is the number of the task's emits so far.
	Emitted int64
	// Run counts the runs of a checkpointed topology that have begun.
	Run int
}

// Poll brings a spout's status up to date.
func (t *Task) Poll(status *SpoutStatus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Output.drainBacklog()
	t.alerted.Store(false) // before the mail is read, so that no later reply goes unnoticed
	t.Tracker.applyMail()
	status.Outcomes = t.Tracker.trees.TakeOutcomes(status.Outcomes)
	status.Emitted, status.Run = t.Output.emitted(), t.run
	status.Room = 0
	if t.Output.backlog.empty() && !t.Output.credit.isSuspended {
		status.Room = max(0, t.Tracker.maxPending-t.Tracker.pending())
	}
}

// Alerted reports whether a spout's status may have changed since it was polled. Unlike polling, it takes no lock.
func (t *Task) Alerted() bool { return t.alerted.Load() }

// alert is on the path of many tuples, so it nearly always only loads.
func (t *Task) alert() {
	if !t.alerted.Load() {
		t.alerted.Store(true)
	}
}

func (t *Task) alertAndSignal() {
	t.alert()
	t.signal()
}
