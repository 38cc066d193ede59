package config

import "time"

// Keys for copying a topology's files among nimbus daemons.
var (
	MinReplicas      = newKey("topology.min.replication.count", 1, integer(1, maxInt))
	ReplicationWait  = newKey("topology.max.replication.wait.time.sec", 60, integer(-maxInt, maxInt))
	CodeSyncInterval = durationKey("nimbus.code.sync.freq.secs", 2*time.Minute, time.Second)
)
