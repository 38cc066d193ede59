package transactional

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/galestream/gale/internal/transaction"
)

const (
	// A batch is replayed at once, and then after pauses that double from firstPause to longestPause.
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	// The oldest batch counts as stuck once it has failed stuckAfter times.
	stuckAfter   = 3
	stuckWarning = "transaction.stuck"
	// maxDescription is the most characters with which a batch is named.
	maxDescription = 2000
)

func (c *coordinator) Fail(_ context.Context, id any, cause error) {
	b := id.(*openBatch)
	b.phase = waiting
	if b.attempts > 1 {
		b.due = time.Now().Add(min(firstPause<<min(b.attempts-2, 16), longestPause))
	}
	c.task.Counter("transaction.replays").Add(1)
	c.task.Logger().Warn("Replaying a batch", "txid", b.txid, "attempts", b.attempts, "cause", cause)
	if b.txid == c.progress.Oldest() {
		c.noteFailure(cause)
	}
}

// noteFailure puts a failure of the oldest batch on record. Saving that is also how a stuck coordinator finds an order.
func (c *coordinator) noteFailure(cause error) {
	if c.progress.Failure == nil {
		c.progress.Failure = &transaction.Failure{Since: time.Now().UTC(), Batch: c.describeOldest()}
	}
	failure := c.progress.Failure
	failure.Attempts++
	failure.Cause = fmt.Sprint(cause)
	c.unsaved = true
	if failure.Attempts < stuckAfter {
		return
	}
	txid := c.progress.Oldest()
	c.task.SetWarning(stuckWarning, fmt.Sprintf("txid %d keeps failing, and holds up every commit: see `storm transactions show %s`. It has %.200s. Last time: %s",
		txid, c.name, failure.Batch, failure.Cause))
	c.task.ReportError(fmt.Errorf("txid %d keeps failing, and holds up every commit. It has %s. Last time: %s. "+
		"Mend the cause, or give the batch up with `storm transactions skip %s %d`", txid, failure.Batch, failure.Cause, c.name, txid))
}

func (c *coordinator) describeOldest() string {
	return fmt.Sprintf("%.*s", maxDescription, cmp.Or(c.spout.describe(c.progress.Open[0]), "nothing"))
}

// takeOrder adopts the order in an edited document, unless its batch has been committed meanwhile.
func (c *coordinator) takeOrder(document []byte) error {
	var edited transaction.Progress
	if err := json.Unmarshal(document, &edited); err != nil || edited.Skip == nil {
		return err
	}
	if err := c.progress.Order(*edited.Skip); err != nil {
		c.task.Logger().Info("An order to skip a batch has lapsed", "reason", err)
	}
	return nil
}

// obey carries out the order between two attempts at the oldest batch.
func (c *coordinator) obey() {
	if skip := c.progress.Skip; !skip.OnlyMissing {
		c.task.Counter("transaction.skipped").Add(1)
		c.task.ReportError(fmt.Errorf("txid %d was skipped by an operator. It had %s", skip.TxID, c.describeOldest()))
	}
	c.open[0].due = time.Time{}
	c.progress.Obey()
	c.dropClosed()
}
