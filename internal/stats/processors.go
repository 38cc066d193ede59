package stats

// Processors says how much a worker computes, and how much more its machine could. The times only grow, so the
// difference between two readings over the time between them is a number of cores.
type Processors struct {
	// Cores is how many the worker may use: the machine's, or its container's.
	Cores int `json:"cores"`
	// UsedMillis is the processor time of the worker and its children, and IdleMillis the idle time of the whole machine.
	UsedMillis int64 `json:"used_millis"`
	IdleMillis int64 `json:"idle_millis"`
}
