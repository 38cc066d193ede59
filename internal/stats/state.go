package stats

import "time"

// Gauges with these names mean the same in any component, and are shown by that meaning.
const (
	// BacklogRecords and BacklogBytes are what a source has yet to read or finish. KafkaLag is what a Kafka spout has
	// yet to commit, and stands in for the first where that is missing.
	BacklogRecords = "source.backlog"
	BacklogBytes   = "source.backlog.bytes"
	KafkaLag       = "kafka.lag"
	// UndeliveredRows are those that a sink has yet to write.
	UndeliveredRows = "sink.undelivered"
)

// A Watermark is how far a task has got in event time.
type Watermark struct {
	// Time is zero if the task has none yet. LagMillis is how far it is behind the worker's clock.
	Time      time.Time `json:"time,omitzero"`
	LagMillis int64     `json:"lag_ms"`
	// Idle says that the task holds no other back.
	Idle bool `json:"idle"`
	// Holder is what a spout says that its watermark waits for, such as a partition.
	Holder string `json:"holder,omitempty"`
}

// Keys is the number of keys in a task's state.
type Keys struct {
	Count int64 `json:"count"`
	// IsEstimate says that Count was worked out from a sample.
	IsEstimate bool `json:"estimate,omitempty"`
}

// A Blocker describes a tuple that a task cannot get past. It lacks the tuple's values, which only an admin may see.
type Blocker struct {
	Source   string `json:"source"`
	Stream   string `json:"stream"`
	Failures int    `json:"failures"`
	// Poison says that the fault looks like the tuple's own, and not like an outage.
	Poison bool `json:"poison"`
	// RollsBack says that each failure costs a rollback, rather than a retry in place.
	RollsBack bool   `json:"rolls_back"`
	Error     string `json:"error"`
}

// Values are the users' data that a task can show. They are never put in a heartbeat.
type Values struct {
	HotKeys []HotKey `json:"hot_keys,omitempty"`
	// Blocker is the tuple that the task's [Blocker] describes, or else a row that its sink's store refuses.
	Blocker string `json:"blocker,omitempty"`
}

// A HotKey is one that many of a bolt's tuples have.
type HotKey struct {
	Key string `json:"key"`
	// Share is its part of the tuples, as estimated from a sample.
	Share float64 `json:"share"`
	Task  int     `json:"task"`
}
