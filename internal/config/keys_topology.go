package config

import "time"

// Keys of a topology, fixed when it is submitted.
var (
	Workers            = newKey("topology.workers", 1, integer(1, maxInt))
	Tasks              = optionalKey("topology.tasks", 0, integer(1, maxInt))
	MaxTaskParallelism = optionalKey("topology.max.task.parallelism", maxInt, integer(1, maxInt))
	WorkerMemoryMB     = newKey("topology.worker.max.heap.size.mb", 768.0, positive)
	Environment        = optionalKey("topology.environment", nil, textMap)

	Ackers          = optionalKey("topology.acker.executors", 1, integer(0, maxInt))
	MessageTimeout  = durationKey("topology.message.timeout.secs", 30*time.Second, time.Second)
	EnableTimeouts  = newKey("topology.enable.message.timeouts", true, boolean)
	MaxSpoutPending = optionalKey("topology.max.spout.pending", 0, integer(1, maxInt))
	TickInterval    = durationKey("topology.tick.tuple.freq.secs", 0, time.Second)
	Debug           = newKey("topology.debug", false, boolean)

	CheckpointInterval = durationKey("topology.state.checkpoint.interval.ms", time.Second, time.Millisecond)
	// SpoutLeadMB is how much a spout's task may read beyond the watermark of the slowest that feeds the same state.
	SpoutLeadMB = newKey("gale.spout.lead.mb", 256.0, positive)

	// QueueTuples caps a task's credit window.
	QueueTuples = newKey("topology.executor.receive.buffer.size", 1<<17, integer(1, maxInt))

	// StuckAfter is the message timeout unless it is set.
	StuckAfter = durationKey("gale.task.stuck.secs", 0, time.Second)

	ErrorInterval     = durationKey("topology.error.throttle.interval.secs", 10*time.Second, time.Second)
	ErrorsPerInterval = newKey("topology.max.error.report.per.interval", 5, integer(1, maxInt))
)

// Keys that nimbus, or local mode, adds to a topology's configuration.
var (
	TopologyID   = optionalKey("storm.id", "", text)
	TopologyName = optionalKey("topology.name", "", text)
)

// Keys that a worker and its supervisor both read, from the node's configuration.
var (
	TaskHeartbeatInterval   = durationKey("task.heartbeat.frequency.secs", 3*time.Second, time.Second)
	WorkerHeartbeatInterval = durationKey("worker.heartbeat.frequency.secs", time.Second, time.Second)
	ShutdownGrace           = durationKey("supervisor.worker.shutdown.sleep.secs", 3*time.Second, time.Second)
)

// Keys with which a component says what it needs. Gale's own packages set them.
var (
	Watermarks    = optionalKey("gale.component.watermarks", false, boolean)
	NeedsTracking = optionalKey("gale.component.needs.tracking", false, boolean)
	HoldsFor      = durationKey("gale.component.holds.secs", 0, time.Second)
	// TaskKeys says that a bolt's keyed state belongs to its tasks, and not to its tuples' keys, so any grouping will do.
	TaskKeys = optionalKey("gale.component.task.keys", "", text)
	// OneTask marks a bolt whose results would be wrong with more.
	OneTask = optionalKey("gale.component.one.task", false, boolean)
	// Operators names those of a typed stream that the component runs.
	Operators = optionalKey("gale.component.operators", nil, listOf(text))
	// KeyType describes the key of a typed stream's operator, which is one field of its tuples whatever its type.
	KeyType = optionalKey("gale.component.key.type", "", text)
	// Buffers marks a topology.CheckpointBolt, and Loads a topology.LoadingSpout.
	Buffers = optionalKey("gale.component.buffers", false, boolean)
	Loads   = optionalKey("gale.component.loads", false, boolean)
	// HoldsTuples is for each task. Its highest value stands for any number.
	HoldsTuples = optionalKey("gale.component.holds.tuples", 0, integer(1, maxInt))
)

// The values of [TaskKeys].
const (
	// FixedTaskKeys is for state that only its own task can use, so the number of tasks can never change.
	FixedTaskKeys = "fixed"
	// MovableTaskKeys is for state that whichever task inherits it can use.
	MovableTaskKeys = "movable"
)
