package config

import "time"

// withDefaults are the keys whose default is a value, and not just the absence of one.
var withDefaults = []interface{ writtenDefault() (string, any) }{
	LocalDir, LogDir, LocalHostname, Insecure,
	ZooKeeperServers, ZooKeeperPort, ZooKeeperRoot, ZooKeeperSessionTimeout,
	nimbusSeeds, NimbusPort, MaxFrameBytes, ClientTimeout,
	TaskTimeout, TaskLaunchTimeout, CleanupInterval, InboxExpiration, UploadExpiration, MaxUploadMB,
	SlotPorts, ArtifactsDir, WorkerStartTimeout, WorkerTimeout, MonitorInterval,
	TaskHeartbeatInterval, WorkerHeartbeatInterval, ShutdownGrace,
	Workers, WorkerMemoryMB, MessageTimeout, EnableTimeouts, Debug, QueueTuples, ErrorInterval, ErrorsPerInterval,
}

// Default returns a key's default as storm.yaml would hold it, or nil if it has none.
func Default(name string) any {
	for _, key := range withDefaults {
		if keyName, value := key.writtenDefault(); keyName == name {
			return value
		}
	}
	return nil
}

func (k Key[T]) writtenDefault() (name string, value any) {
	if duration, isDuration := any(k.fallback).(time.Duration); isDuration {
		unit := any(k.Get(Config{k.Name: 1})).(time.Duration)
		return k.Name, float64(duration) / float64(unit)
	}
	return k.Name, k.fallback
}
