package config

import "time"

// Keys of shell components.
var (
	SubprocessTimeout = durationKey("topology.subprocess.timeout.secs", 30*time.Second, time.Second)
	ShellBoltPending  = newKey("topology.shellbolt.max.pending", 100, integer(1, maxInt))

	// ShellArguments stand for the script, since on the wire a shell component has only that one argument.
	ShellArguments   = optionalKey("gale.shell.arguments", nil, listOf(text))
	ShellInResources = newKey("gale.shell.in.resources", true, boolean)
)
