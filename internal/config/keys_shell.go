package config

import "time"

// Keys of shell components.
var (
	SubprocessTimeout = durationKey("topology.subprocess.timeout.secs", 30*time.Second, time.Second)
	ShellBoltPending  = newKey("topology.shellbolt.max.pending", 100, integer(1, maxInt))
)
