package config

import "time"

// Keys with which a topology has nimbus size it. A component may set the first three for itself.
var (
	Autoscale         = newKey("gale.autoscale", false, boolean)
	AutoscaleMinTasks = optionalKey("gale.autoscale.tasks.min", 0, integer(1, maxInt))
	AutoscaleMaxTasks = optionalKey("gale.autoscale.tasks.max", 0, integer(1, maxInt))

	AutoscaleMinWorkers     = optionalKey("gale.autoscale.workers.min", 0, integer(1, maxInt))
	AutoscaleMaxWorkers     = optionalKey("gale.autoscale.workers.max", maxInt, integer(1, maxInt))
	AutoscaleTasksPerWorker = newKey("gale.autoscale.tasks.per.worker", 64, integer(1, maxInt))

	// AutoscaleGrowAfter is how long an overload must last, and AutoscaleShrinkAfter how long a lull.
	AutoscaleGrowAfter   = durationKey("gale.autoscale.grow.secs", 10*time.Second, time.Second)
	AutoscaleShrinkAfter = durationKey("gale.autoscale.shrink.secs", 5*time.Minute, time.Second)
)
