package config

import (
	"fmt"
	"time"
)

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

// The memory that one executor of a component asks for. Gale only checks that it fits in a worker.
var (
	OnHeapMB  = optionalKey("topology.component.resources.onheap.memory.mb", 0, megabytes)
	OffHeapMB = optionalKey("topology.component.resources.offheap.memory.mb", 0, megabytes)
)

func megabytes(value any) (float64, error) {
	n, ok := number(value)
	if !ok || n < 0 || n > maxInt {
		return 0, fmt.Errorf("a number from 0 to %d", maxInt)
	}
	return n, nil
}
