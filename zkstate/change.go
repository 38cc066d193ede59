package zkstate

// A Change is a rebalance or a replace. It passes through its stages in order, each begun by one write, so any leader
// can carry it on.
type Change struct {
	Stage Stage `json:"stage"`
	// Resume is the status that the topology returns to. It is set when the spouts are stopped.
	Resume Status `json:"resume,omitempty"`
	// Alternate is the shape to change to and, on trial, the one to go back to.
	Alternate Shape `json:"standby"`
	// Automatic says that nimbus began it, to use slots that had appeared.
	Automatic bool `json:"automatic,omitempty"`
	// EvictedBy names the topology for which nimbus began it. The workers then stop after the drain, and none starts.
	EvictedBy string `json:"evicted_by,omitempty"`
	// Autoscaled says that it is a step of the autoscaler.
	Autoscaled bool `json:"autoscaled,omitempty"`
	// Replace says that it brings a new submission.
	Replace bool `json:"replace,omitempty"`
	// Fresh says that the new submission starts without the state.
	Fresh bool `json:"fresh,omitempty"`
	// Heirs are the sinks that take over their undelivered rows. The rows of any other keep a replace from going on, unless
	// it DiscardsRows.
	Heirs        []string `json:"heirs,omitempty"`
	DiscardsRows bool     `json:"discards_rows,omitempty"`
	// Forgotten has the ids of the states that only supervisors know, which are dropped once a fresh start has passed its trial.
	Forgotten []string `json:"forgotten,omitempty"`
	// Pause is how long the spouts are to rest. If it is nil, they rest until the topology has drained.
	Pause *Wait `json:"pause,omitempty"`
}

// A Stage is a part of a [Change].
type Stage string

const (
	// Distributing lets the topology run on while supervisors fetch files. A rebalance with a set wait skips it.
	Distributing Stage = "distributing"
	// Draining ends with a new generation for every worker.
	Draining Stage = "draining"
	// Trying follows if the files are new: components are opened, and spouts wait until all of them have been.
	Trying Stage = "trying"
)

// OnTrial reports whether workers are to open their components, though the topology is not active.
func (t Topology) OnTrial() bool { return t.Change != nil && t.Change.Stage == Trying }

// IsBeingEvicted reports whether t is draining in order to give up its workers.
func (t Topology) IsBeingEvicted() bool { return t.Change != nil && t.Change.EvictedBy != "" }

// An Alternate is the files that go with [Change.Alternate]. They may be the running ones, which more supervisors will need.
type Alternate struct {
	Revision int               `json:"revision"`
	Files    map[string]string `json:"files"`
	// Supervisors are the ids of those that are to keep the files ready.
	Supervisors []string `json:"supervisors"`
}

// Abandoned says why a topology did not change to a revision of its files.
type Abandoned struct {
	Revision int    `json:"revision"`
	Reason   string `json:"reason"`
}
