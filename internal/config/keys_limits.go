package config

// Limits that can be lowered. The highest values are those of the formats.
var (
	MaxUnpackedMB  = newKey("gale.nimbus.unpacked.max.mb", 8192, integer(1, 8192))
	MaxTasks       = newKey("gale.nimbus.tasks.max", 1<<16-1, integer(1, 1<<16-1))
	MaxTupleKB     = newKey("gale.tuple.max.kb", 64<<10, integer(1, 64<<10))
	MaxConnections = newKey("gale.nimbus.connections.max", 1024, integer(1, maxInt))
	MaxOpenUploads = newKey("gale.nimbus.open.uploads.max", 256, integer(1, maxInt))
)
