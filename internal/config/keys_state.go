package config

import "time"

// Keys for where a supervisor keeps topologies' state.
var (
	// StateURL is a store that all supervisors share. Without it, state is on two supervisors' disks.
	StateURL = optionalKey("gale.state.url", "", text)

	StateS3Endpoint = optionalKey("gale.state.s3.endpoint", "", text)
	StateS3Region   = optionalKey("gale.state.s3.region", "", text)
	// StateS3Credentials is the path of a file, so that no configuration, and so no worker's, holds the secret.
	StateS3Credentials = optionalKey("gale.state.s3.keys.file", "", text)

	StateSweepInterval  = durationKey("gale.state.sweep.secs", 5*time.Second, time.Second)
	StateRepairInterval = durationKey("gale.state.repair.secs", 15*time.Second, time.Second)
)
