package stats

import "time"

// Checkpoints is what the coordinator of a checkpointed topology reports. Ages are as of the heartbeat.
type Checkpoints struct {
	// Run is the number of the current run, or of the last one while there is none.
	Run int64 `json:"run,omitempty"`
	// Starting says what the next run waits for. It is empty while tuples flow.
	Starting []string `json:"starting,omitempty"`
	// Restoring says that workers are fetching or upgrading their state, so that no task can have started.
	// StillMillis is how long it has then been since any of them got a step further.
	Restoring   bool  `json:"restoring,omitempty"`
	StillMillis int64 `json:"still_millis,omitempty"`
	// Finished says that every task has ended in this run, and that a checkpoint has been committed since. A sink's task
	// ends only when it has delivered all its rows.
	Finished bool `json:"finished,omitempty"`

	// Last is the number of the last committed checkpoint, or 0. Bytes is the size of all the state that it holds.
	Last      int64 `json:"last,omitempty"`
	AgeMillis int64 `json:"age_millis,omitempty"`
	Bytes     int64 `json:"bytes,omitempty"`
	// DurationMillis is how long it took from its barrier to its commit, or 0 if an earlier coordinator took it.
	DurationMillis int64 `json:"duration_millis,omitempty"`
	// Copies is on how many hosts it was put, or 0 if that is not known. Shared says that it is in gale.state.url.
	Copies int  `json:"copies"`
	Shared bool `json:"shared,omitempty"`
	// StateBytes is the size of each component's part of it, for those that have state.
	StateBytes map[string]int64 `json:"state_bytes,omitempty"`

	// Open is the number of the checkpoint that is being taken, or 0. WaitingFor says what holds it up.
	Open          int64    `json:"open,omitempty"`
	OpenAgeMillis int64    `json:"open_age_millis,omitempty"`
	WaitingFor    []string `json:"waiting_for,omitempty"`

	// Rollbacks counts the runs that have ended since the coordinator's worker started. LastCause ended the latest.
	Rollbacks int64  `json:"rollbacks,omitempty"`
	LastCause string `json:"last_cause,omitempty"`
	// RecentRollbacks are the last few, the newest first.
	RecentRollbacks []Rollback `json:"recent_rollbacks,omitempty"`

	// Problems need an operator: a full disk, files with one copy only, or state that is gone, with its hosts' names.
	Problems []string `json:"problems,omitempty"`
}

// A Rollback is the end of a run.
type Rollback struct {
	Time  time.Time `json:"time"`
	Cause string    `json:"cause"`
}
