// Package stats defines the figures that a task reports. They are stored in heartbeats, so fields are only added.
package stats

// Task holds one task's exact counts since its worker started.
type Task struct {
	// Started says that the task has an instance whose Open or Prepare has succeeded.
	Started bool `json:"started,omitempty"`
	// StartError is why the latest Open or Prepare failed, until one succeeds.
	StartError string `json:"start_error,omitempty"`

	Outputs []Output `json:"outputs,omitempty"`
	Inputs  []Input  `json:"inputs,omitempty"`
	// Millis is the time over which those were counted.
	Millis int64 `json:"millis,omitempty"`
	// Windows has one for each of [Windows] that the worker has outlived.
	Windows []Window `json:"windows,omitempty"`
	// Pending is the number of trees that a spout awaits.
	Pending int64 `json:"pending,omitempty"`
	// Queued is the number of tuples that a bolt has been sent and has not executed.
	Queued int64 `json:"queued,omitempty"`
	Load   Load  `json:"load,omitzero"`
	// Recent has the last few seconds. Read it with [Task.Lately].
	Recent *Recent `json:"recent,omitempty"`
	// CallMillis is how long a bolt has been at its present tick, or a concurrent one at its oldest call.
	CallMillis int64 `json:"call_millis,omitempty"`
	// StuckMillis is how long a call has lasted, once that is too long.
	StuckMillis int64 `json:"stuck_millis,omitempty"`
	// Restarts counts the instances after the first, and Errors those reported, logged or not.
	Restarts int64 `json:"restarts,omitempty"`
	Errors   int64 `json:"errors,omitempty"`
	// Warnings are what the component itself says is holding it up.
	Warnings []string `json:"warnings,omitempty"`
	// Processors is set for the lowest task of each worker.
	Processors *Processors `json:"processors,omitempty"`
	// Metrics are the user's own counters and gauges.
	Metrics map[string]float64 `json:"metrics,omitempty"`
	// Checkpoints is set for task 1 of a checkpointed topology, whose worker coordinates them.
	Checkpoints *Checkpoints `json:"checkpoints,omitempty"`
	// Watermark is set if the task deals in event time, Keys once its state has been counted, and Blocker while it cannot
	// get past a tuple.
	Watermark *Watermark `json:"watermark,omitempty"`
	Keys      *Keys      `json:"keys,omitempty"`
	Blocker   *Blocker   `json:"blocker,omitempty"`
	// HottestShare is the part of the task's recent tuples that have its hottest key, or 0 if none stands out.
	HottestShare float64 `json:"hottest_share,omitempty"`

	// Idle says that the topology is not active, and that the task has nothing queued, running, pending or unsent.
	// A topology has drained once all its tasks are idle, and each then reports again, idle, with the same Progress.
	Idle bool `json:"idle,omitempty"`
	// Progress grows whenever the task emits or executes.
	Progress int64 `json:"progress,omitempty"`
}

// longCallMillis is the age from which a call holds up a drain. Shorter ones do not, or regular ticks would for ever.
const longCallMillis = 1000

// InLongCall reports whether the task is in a call that a drain should wait for.
func (t Task) InLongCall() bool { return t.CallMillis >= longCallMillis }

// Output counts one stream that a task emits. Only a spout has the last three figures.
type Output struct {
	Stream      string `json:"stream"`
	Emitted     int64  `json:"emitted"`
	Transferred int64  `json:"transferred"`
	Acked       int64  `json:"acked,omitempty"`
	Failed      int64  `json:"failed,omitempty"`
	// CompleteNanos is the time from emit to ack, summed over Acked trees.
	CompleteNanos float64 `json:"complete_nanos,omitempty"`
}

// Input counts one stream that a bolt receives.
type Input struct {
	Source   string `json:"source"`
	Stream   string `json:"stream"`
	Executed int64  `json:"executed"`
	Acked    int64  `json:"acked"`
	Failed   int64  `json:"failed"`
	// ExecuteNanos is the time in Execute, summed over Executed tuples, without that in which emits waited for credit.
	ExecuteNanos float64 `json:"execute_nanos"`
	// ProcessNanos is the time from the start of Execute to the ack, summed over Acked tuples.
	ProcessNanos float64 `json:"process_nanos"`
}

// MeanMillis turns one of those sums into a mean, which is 0 for no tuples.
func MeanMillis(nanos float64, count int64) float64 { return nanos / float64(max(1, count)) / 1e6 }
