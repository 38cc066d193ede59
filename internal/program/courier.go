package program

import (
	"time"

	"github.com/galestream/gale/internal/manifest"
)

// A Courier is a bolt that keeps rows in its state, and delivers them once a checkpoint has committed them: a sink.
// Its methods are called between the bolt's others, and do not wait for its store.
type Courier interface {
	// Tend does whatever has come due. It is called after every batch of tuples, and whenever the task is woken.
	Tend(news CourierNews) CourierLoad
	// Seal is called just before the task's state is frozen for a checkpoint.
	Seal(checkpoint int64, news CourierNews) manifest.Standing
}

// CourierNews is what a [Courier] must know of the run.
type CourierNews struct {
	// Committed is the latest checkpoint that has been, in this run or before it.
	Committed int64
	// OldestEra is that of the component's standing at that checkpoint.
	OldestEra int64
	// MustFlush says that no more input is coming for now, so no row should wait for others.
	MustFlush bool
}

// A CourierLoad says what a [Courier] needs of its task.
type CourierLoad struct {
	// HasRows says that some are undelivered, or that no committed checkpoint has yet recorded their delivery.
	HasRows bool
	// IsFull says that it should be given no more input.
	IsFull bool
	// IsDelivering says that a batch is being written, or has failed and will be tried again. Otherwise only a checkpoint
	// can make room.
	IsDelivering bool
	// NeedsCheckpoint says that it has changes which no barrier has passed, and that it cannot get on without one.
	NeedsCheckpoint bool
	// Deliveries grows with each batch that it is done with.
	Deliveries int64
	// RefusedRow is a row that its store refuses and that blocks the rest, or "". Only an admin may see it.
	RefusedRow string
	// WakeAt is when it must next be tended, or zero.
	WakeAt time.Time
}
