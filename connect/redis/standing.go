package redis

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/galestream/gale/topology/transactional"
)

// ErrBackwards says that a store has seen a later txid, or another batch with the same one. Either the caller is a task
// that has been replaced, or the topology's record was lost, reset, renamed or restored while the store was kept.
var ErrBackwards = errors.New("the txid goes backwards")

// ErrLost says that a store lacks a batch that it had confirmed: Redis has crashed, failed over or been emptied.
var ErrLost = errors.New("the store has lost batches")

// A standing is what the script look has found, in its order.
type standing struct {
	txid, stamp, mark, accept, accepted, markAlone string
}

// latest returns the stamp of the store's last batch. The first release moves the txid on and leaves the stamp behind.
func (s standing) latest() string {
	txid := strconv.FormatInt(number(s.txid), 10)
	if strings.HasPrefix(s.stamp, txid+"@") {
		return s.stamp
	}
	return txid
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

// judge decides whether the store can take an addition.
func (s standing) judge(a addition) (verdict, error) {
	latest, owed := s.latest(), a.owed
	admitted := number(s.txid) <= a.txid
	wasAddedAlone := latest == s.markAlone // which leaves a bare txid, though it may be of this record
	if a.batch != nil && !wasAddedAlone {
		_, err := a.batch.Seen(latest)
		admitted = err == nil
	}
	v := verdict{isNew: !admitted || number(s.txid) != a.txid, isAccepted: s.accept == a.stamp}
	forgiven := owed < number(s.accepted) && number(s.accepted) <= a.txid
	kept := number(s.mark)
	if s.txid != "" { // a crash takes the marks back too, so a txid that is gone without them was deleted on purpose
		kept = min(kept, number(s.txid))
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
