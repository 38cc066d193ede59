package config

import "time"

// Keys that only nimbus reads.
var (
	TaskTimeout       = durationKey("nimbus.task.timeout.secs", 30*time.Second, time.Second)
	TaskLaunchTimeout = durationKey("nimbus.task.launch.secs", 2*time.Minute, time.Second)

	CleanupInterval  = durationKey("nimbus.cleanup.inbox.freq.secs", 10*time.Minute, time.Second)
	InboxExpiration  = durationKey("nimbus.inbox.jar.expiration.secs", time.Hour, time.Second)
	UploadExpiration = durationKey("nimbus.file.copy.expiration.secs", 10*time.Minute, time.Second)
	MaxUploadMB      = newKey("gale.nimbus.upload.max.mb", 2048, integer(1, 2048))

	SlotsPerTopology     = optionalKey("nimbus.slots.perTopology", maxInt, integer(1, maxInt))
	ExecutorsPerTopology = optionalKey("nimbus.executors.perTopology", maxInt, integer(1, maxInt))
)
