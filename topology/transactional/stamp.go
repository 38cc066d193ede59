package transactional

import (
	"context"
	"errors"
	"fmt"

	"github.com/galestream/gale/internal/transaction"
)

// ErrDiverged says that a store holds a batch that the topology's record does not lead up to. The record has been lost,
// reset, renamed or restored from a backup, or else the caller is a task that has been replaced.
var ErrDiverged = errors.New("the store does not match the transactional record")

// A commit is what a task has once the coordinator has asked it to commit a batch.
type commit struct {
	lineage  transaction.Lineage
	receipts *receipts
}

type committingKey struct{}

// Committing returns the batch of the committer whose Finish was given ctx, or nil if ctx comes from elsewhere. It is
// for a store whose methods take a context. Until Finish returns, any goroutine may call those of the batch's methods
// that do not emit.
func Committing(ctx context.Context) *Batch {
	batch, _ := ctx.Value(committingKey{}).(*Batch)
	return batch
}

func onlyInCommit(method string) error {
	return fmt.Errorf("%s is only for the Finish of a committer, since other calls are not in the order of txids", method)
}

// Stamp returns the text that a committer stores with its result, in one step: the txid in decimal, and then, if it
// is known, "@" and an id that tells this batch from any other that has had the txid.
// It is at most 32 bytes of ASCII, and is for a committer's Finish.
func (b *Batch) Stamp() string {
	if b.sent.commit == nil {
		return transaction.Stamp{TxID: b.TxID()}.String()
	}
	return b.sent.commit.lineage.StampOf(b.TxID()).String()
}

// Seen reports whether a store has this batch already. Stored is the last [Batch.Stamp] that the store was given, ""
// if it is new, or a txid in decimal if the first release wrote it last. It is for a committer's Finish, which should
// write nothing after an error such as [ErrDiverged], and return it.
func (b *Batch) Seen(stored string) (bool, error) {
	commit := b.sent.commit
	if commit == nil {
		return false, onlyInCommit("Batch.Seen")
	}
	stamp, err := transaction.ParseStamp(stored)
	if err != nil {
		return false, err
	}
	if !commit.lineage.Admits(stamp, b.TxID()) {
		return false, fmt.Errorf("%w: it has the batch %s, which does not lead up to %s, so the record %q has begun anew or gone back. "+
			"For exact results, kill the topology, empty the store, run `storm transactions reset %[4]s` and submit again. "+
			"To go on, though some input may then count twice, clear the store's stamps", ErrDiverged, stamp, b.Stamp(), b.Record())
	}
	return stamp.TxID == b.TxID(), nil
}
