// Package checkpoint decides when a checkpointed topology runs, takes a checkpoint and rolls back. It has two pure state
// machines, which take events and return actions, and read no clock. Package runner carries the actions out.
//
// The worker with task 1 has the [Coordinator], and every worker has a [Participant]. A link joins the coordinator to
// each participant. It keeps messages in order, and loses none unless it breaks.
//
//	coordinator                      participant
//	claims the commit record
//	Prepare ───────────────────────▶ ends its run, settles a commit in doubt, and restores
//	        ◀─────────────────────── Ready
//	Start, once all are ready ─────▶ dials its peers, and starts its tasks
//	        ◀─────────────────────── Changed, Wanted or Ended
//	Barrier ───────────────────────▶ gives its spouts the barrier, and stores what its tasks froze
//	        ◀─────────────────────── Part
//	commits, once it has all parts
//	Commit ────────────────────────▶ acks its spouts' tuples
//
// Whatever goes wrong ends the run. The next claim fences off the old run's commit, so the record that it reads says for
// good whether that commit happened.
package checkpoint

import (
	"encoding/json"
	"time"
)

// An ID names a checkpoint. The number alone does not: a run reuses one that the run before it did not commit. The zero
// ID stands for no checkpoint.
type ID struct {
	Run    int64 `json:"run"`
	Number int64 `json:"number"`
}

// A Kind says what a [Message] means.
type Kind string

// The coordinator sends these.
const (
	// Prepare announces a run, which starts from Checkpoint.
	Prepare Kind = "prepare"
	// Start says that every worker has restored its state.
	Start Kind = "start"
	// Barrier opens Checkpoint.
	Barrier Kind = "barrier"
	// Commit says that Checkpoint has been committed.
	Commit Kind = "commit"
	// Stop ends the run.
	Stop Kind = "stop"
)

// A participant sends these.
const (
	// Ready says that the worker has restored its state, and accepts the run's links.
	Ready Kind = "ready"
	// Changed says that a task has done something since its last barrier.
	Changed Kind = "changed"
	// Wanted asks for a checkpoint at once.
	Wanted Kind = "wanted"
	// Ended says that all the worker's tasks have ended.
	Ended Kind = "ended"
	// Part carries the worker's share of Checkpoint, which is safely stored.
	Part Kind = "part"
	// Lost says that a task failed, so the worker has ended the run.
	Lost Kind = "lost"
	// Cut says that a data link broke, so the worker has ended the run. Often a peer had ended it first.
	Cut Kind = "cut"
)

// A Message passes between the coordinator and a participant. One of another run than the receiver's is ignored, unless
// it prepares a later one.
type Message struct {
	Kind       Kind  `json:"kind"`
	Run        int64 `json:"run"`
	Checkpoint ID    `json:"checkpoint,omitzero"`
	// Cause goes with Lost and Cut.
	Cause string `json:"cause,omitempty"`
	// Hold goes with Part. It is the longest that the barrier waited for a bolt that holds tuples.
	Hold time.Duration `json:"hold,omitempty"`
	// Payload goes with Prepare, Part and Commit. The machines only pass it on.
	Payload json.RawMessage `json:"payload,omitempty"`
}

// A Worker is the name by which the coordinator knows a participant. A worker that is replaced gets another.
type Worker string

// An Event is something that has happened to a machine.
type Event interface{ isEvent() }

type event struct{}

func (event) isEvent() {}

// Events for both machines. A participant has one link, so it ignores their Worker.
type (
	// Received brings a message.
	Received struct {
		event
		From    Worker
		Message Message
	}
	// LinkDown says that a link has broken. None of its messages may follow.
	LinkDown struct {
		event
		Worker Worker
	}
)

// Events for the coordinator.
type (
	// Assigned gives the topology's workers. The links of those that stay are kept.
	Assigned struct {
		event
		Workers []Worker
	}
	// LinkUp says that a worker has answered.
	LinkUp struct {
		event
		Worker Worker
	}
	// Trial says whether a replace is on trial.
	Trial struct {
		event
		IsOn bool
	}
	// Claimed answers [Claim].
	Claimed struct {
		event
		Run       int64
		Committed ID
		// Payload is for the run's Prepare.
		Payload json.RawMessage
	}
	// ClaimFailed answers [Claim]. The claim may have been written all the same.
	ClaimFailed struct{ event }
	// Recorded answers [Record].
	Recorded struct {
		event
		Checkpoint ID
		// Payload is for the checkpoint's Commit.
		Payload json.RawMessage
	}
	// RecordFailed answers [Record] when trying again cannot help. The commit may have been written all the same.
	RecordFailed struct {
		event
		Checkpoint ID
		Cause      string
	}
	// Requested asks for a checkpoint that opens after this event, however many runs that takes.
	Requested struct{ event }
	// Aborted asks for a rollback.
	Aborted struct {
		event
		Cause string
	}
	// Woken says that the time of [Coordinator.Deadline] has come.
	Woken struct{ event }
)

// Happened is an event for a participant: its own worker has something to tell the coordinator.
type Happened struct {
	event
	Message Message
}

// An Action is something that a machine wants done. A step's actions are to be started in their order.
type Action interface{ isAction() }

type action struct{}

func (action) isAction() {}

// Send is an action of both machines. A message for a link that is down is dropped.
type Send struct {
	action
	To      Worker
	Message Message
}

// The coordinator's actions.
type (
	// Claim takes the commit record for a new run, and fences off every earlier one.
	Claim struct{ action }
	// Record stores a manifest of the parts, and commits it. It keeps trying while the store or the record is away.
	Record struct {
		action
		Checkpoint ID
		Parts      []json.RawMessage
	}
	// Abandon says that the run has ended, so its Record need not go on.
	Abandon struct {
		action
		Cause string
	}
)

// A participant's actions.
type (
	// Restore opens the state of a checkpoint, and accepts the run's data links. Ready follows.
	Restore struct {
		action
		Run     int64
		From    ID
		Payload json.RawMessage
	}
	// Begin dials the run's data links, and starts the tasks.
	Begin struct{ action }
	// Collect gives the spouts a barrier, and stores what the tasks freeze at it. Part follows.
	Collect struct {
		action
		Checkpoint ID
	}
	// Acknowledge tells the tasks that a checkpoint of their latest run has been committed. That run may have ended.
	Acknowledge struct {
		action
		Checkpoint ID
		// Payload is that of the Commit, or nil if the run ended before that came.
		Payload json.RawMessage
	}
	// End undoes Restore and Begin. It must have finished before the next action starts.
	End struct{ action }
)
