// Package scaling describes what the autoscaler has decided and what it advises. Nimbus decides; this is only what it
// stores and shows. A [Record] is kept in ZooKeeper, so its fields are only added.
package scaling

import (
	"encoding/json"
	"slices"
	"time"
)

// A Kind says which way a [Step] goes.
type Kind string

// The kinds of step. Undo takes back the step before it.
const (
	Grow   Kind = "grow"
	Shrink Kind = "shrink"
	Undo   Kind = "undo"
)

// A Step is one rebalance.
type Step struct {
	Kind        Kind     `json:"kind"`
	Changes     []Change `json:"changes"`
	FromWorkers int      `json:"from_workers"`
	ToWorkers   int      `json:"to_workers"`
	// Reason gives the evidence, in sentences.
	Reason string `json:"reason"`
}

// A Change gives a component's tasks before and after a step. They are equal if the step only gives it more machines.
type Change struct {
	Component string `json:"component"`
	From      int    `json:"from"`
	To        int    `json:"to"`
	// Capacity is the tuples in a second that the component could handle before. The step is judged against it.
	Capacity float64 `json:"capacity,omitempty"`
}

// An Outcome says what came of a [Decision].
type Outcome string

// A decision is Pending until the topology has been measured at its new size. It is Superseded if a user changes the
// topology before that.
const (
	Pending    Outcome = "pending"
	Kept       Outcome = "kept"
	TakenBack  Outcome = "taken back"
	Failed     Outcome = "failed"
	Superseded Outcome = "superseded"
)

// A Decision is a step that nimbus has taken.
type Decision struct {
	Step
	Time    time.Time `json:"time"`
	Outcome Outcome   `json:"outcome"`
	// Result explains the outcome.
	Result string `json:"result,omitempty"`
}

// A Ban keeps a step that went wrong from being repeated soon.
type Ban struct {
	Component string    `json:"component"`
	Kind      Kind      `json:"kind"`
	Until     time.Time `json:"until"`
	// Count is how many such steps have gone wrong in a row.
	Count int `json:"count"`
	// Reason says what went wrong the last time.
	Reason string `json:"reason"`
}

// A Record is all that one leader must pass on to the next.
type Record struct {
	// Decisions are newest first.
	Decisions []Decision `json:"decisions,omitempty"`
	Bans      []Ban      `json:"bans,omitempty"`
	// UsersTasks has, for each component that nimbus has resized, the tasks that its user last gave it.
	UsersTasks map[string]int `json:"users_tasks,omitempty"`
	// UsersWorkers is the same for the workers, or 0.
	UsersWorkers int `json:"users_workers,omitempty"`
}

// A record shares a znode with its topology, so old decisions give way at either limit.
const (
	maxDecisions     = 20
	maxDecisionBytes = 32 << 10
)

// With returns r with a new decision.
func (r Record) With(d Decision) Record {
	r.Decisions = slices.Concat([]Decision{d}, r.Decisions[:min(len(r.Decisions), maxDecisions-1)])
	for len(r.Decisions) > 1 && encodedSize(r.Decisions) > maxDecisionBytes {
		r.Decisions = r.Decisions[:len(r.Decisions)-1]
	}
	return r
}

func encodedSize(decisions []Decision) int {
	text, _ := json.Marshal(decisions) // storing the record reports what cannot be encoded
	return len(text)
}

// Pending returns the decision that has yet to be judged, or nil.
func (r Record) Pending() *Decision {
	if len(r.Decisions) == 0 || r.Decisions[0].Outcome != Pending {
		return nil
	}
	return &r.Decisions[0]
}

// Settled returns r with an outcome for its pending decision, if it has one.
func (r Record) Settled(outcome Outcome, result string) Record {
	if r.Pending() != nil {
		r.Decisions = slices.Clone(r.Decisions)
		r.Decisions[0].Outcome, r.Decisions[0].Result = outcome, result
	}
	return r
}
