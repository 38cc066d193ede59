package zkstate

// MaxProblemBytes bounds the texts that are stored in heartbeats, and in supervisors' and topologies' records.
const MaxProblemBytes = 2 << 10

// Progress is how a supervisor is getting on with its assignments.
type Progress struct {
	// Fetched has the [Dist] ids of the alternates that are ready to run.
	Fetched []string `json:"fetched,omitempty"`
	// Unfetched says, by Dist id, why an alternate is not.
	Unfetched map[string]string `json:"unfetched,omitempty"`
	// Failing is by port.
	Failing map[int]Failure `json:"failing,omitempty"`
	// Unhealthy is why its health checks fail. While it is set, the supervisor is out of service.
	Unhealthy string `json:"unhealthy,omitempty"`
	// Handover is set while its host is drained.
	Handover Handover `json:"handover,omitzero"`
}

// A Failure is a slot's repeated failure to keep one worker running.
type Failure struct {
	TopologyID string `json:"topology_id"`
	Generation int64  `json:"generation"`
	// Count is of failures in a row, and Problem is the latest.
	Count   int    `json:"count"`
	Problem string `json:"problem"`
}

// SetProgress changes that part of what [Client.RegisterSupervisor] keeps registered. It does not block.
func (c *Client) SetProgress(progress Progress) {
	c.progress.Store(&progress)
	c.announceChange("")
}
