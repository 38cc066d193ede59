package config

import "time"

// Keys that only a supervisor reads.
var (
	SlotPorts = newKey("supervisor.slots.ports", []int{6700, 6701, 6702, 6703}, listOf(port))
	// ArtifactsDir holds the workers' logs. A relative one is below storm.log.dir.
	ArtifactsDir = newKey("storm.workers.artifacts.dir", "workers-artifacts", text)

	WorkerStartTimeout = durationKey("supervisor.worker.start.timeout.secs", 2*time.Minute, time.Second)
	WorkerTimeout      = durationKey("supervisor.worker.timeout.secs", 30*time.Second, time.Second)
	MonitorInterval    = durationKey("supervisor.monitor.frequency.secs", 3*time.Second, time.Second)
)
