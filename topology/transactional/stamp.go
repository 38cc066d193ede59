package transactional

import (
	"errors"
	"fmt"

	"github.com/galestream/gale/internal/transaction"
)

// ErrDiverged says that a store holds a batch that the topology's record does not lead up to. The record has been lost,
// reset, renamed or restored from a backup, or else the caller is a task that has been replaced.
var ErrDiverged = errors.New("the store does not match the transactional record")

// Stamp returns the text that a committer stores with its result, in one step: the txid, and an id that tells this
// batch from any other that has had the txid. It is at most 32 bytes of ASCII, and is for a committer's Finish.
func (b *Batch) Stamp() string {
	if b.sent.commit == nil {
		return transaction.Stamp{TxID: b.TxID()}.String()
	}
	return b.sent.commit.Stamp().String()
}

// Seen reports whether a store has this batch already. Stored is the last [Batch.Stamp] that the store was given, ""
// if it is new, or a txid in decimal if it has kept only that. It is for a committer's Finish, which should write
// nothing after an error such as [ErrDiverged], and return it.
func (b *Batch) Seen(stored string) (bool, error) {
	commit := b.sent.commit
	if commit == nil {
		return false, errors.New("Batch.Seen is only for the Finish of a committer, since other calls are not in the order of txids")
	}
	stamp, err := transaction.ParseStamp(stored)
	if err != nil {
		return false, err
	}
	if !commit.Lineage.Admits(stamp, commit.TxID) {
		return false, fmt.Errorf("%w: it has the batch %s, which does not lead up to %s, so the record %q has begun anew or gone back. "+
			"For exact results, kill the topology, empty the store, run `storm transactions reset %[4]s` and submit again. "+
			"To go on, though some input may then count twice, clear the store's stamps", ErrDiverged, stamp, commit.Stamp(), commit.Name)
	}
	return stamp.TxID == commit.TxID, nil
}
