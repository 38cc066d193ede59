package redis

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/galestream/gale/internal/transaction"
	"github.com/galestream/gale/topology/transactional"
)

// ErrBackwards says that a store has seen a later txid, or another batch with the same one. Either the caller is a task
// that has been replaced, or the topology's record was lost, reset, renamed or restored while the store was kept.
var ErrBackwards = errors.New("the txid goes backwards")

// ErrLost says that a store lacks a batch that it had confirmed: Redis has crashed, failed over or been emptied.
var ErrLost = errors.New("the store has lost batches")

// A standing is what the script look has found, in its order.
type standing struct {
	txid, stamp, mark, accept, accepted string
}

// latest returns the stamp of the store's last batch. The first release moves the txid on and leaves the stamp behind.
func (s standing) latest() transaction.Stamp {
	stamp, _ := transaction.ParseStamp(s.stamp)
	if stamp.TxID != number(s.txid) {
		return transaction.Stamp{TxID: number(s.txid)}
	}
	return stamp
}

// number gives 0 for what is absent.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// A verdict says how a store takes a batch.
type verdict struct {
	// isNew says that no field has the batch yet.
	isNew bool
	// isAccepted says that an operator has vouched for the store as it is.
	isAccepted bool
}

// judge decides whether the store can take a batch. The writer is owed a txid: the last earlier one that it was confirmed.
func (s standing) judge(batch transaction.Stamp, lineage transaction.Lineage, owed int64) (verdict, error) {
	latest := s.latest()
	admitted := lineage.Admits(latest, batch.TxID)
	v := verdict{isNew: !admitted || latest.TxID != batch.TxID, isAccepted: s.accept == batch.String()}
	forgiven := owed < number(s.accepted) && number(s.accepted) <= batch.TxID
	kept := number(s.mark)
	if s.txid != "" { // a crash takes the marks back too, so a txid that is gone without them was deleted on purpose
		kept = min(kept, latest.TxID)
	}
	switch {
	case v.isAccepted:
	case !admitted:
		return v, fmt.Errorf("%w, and %w: it has the batch %s, so the record has begun anew or gone back", ErrBackwards, transactional.ErrDiverged, latest)
	case kept < owed && !forgiven:
		return v, fmt.Errorf("%w: it had confirmed txid %d to this task, but is back at %d", ErrLost, owed, kept)
	}
	return v, nil
}
