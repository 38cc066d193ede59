package transactional_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/galestream/gale/internal/testenv/txtest"
	"github.com/galestream/gale/topology/transactional"
)

// A row is a user's own store, which counts tuples as the manual advises.
type row struct {
	mu    sync.Mutex
	stamp string
	count int
	// failedAt is the last txid whose commit has failed after it was stored, as each does once.
	failedAt int64
	// writesAt picks the txids that touch the row, if not all do.
	writesAt func(txid int64) bool
	refusal  error
}

func (r *row) build(tx *transactional.Builder) {
	tx.Committer("row", txtest.Gather(func(_ context.Context, batch *transactional.Batch, values []string) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.writesAt != nil && !r.writesAt(batch.TxID()) {
			return nil
		}
		seen, err := batch.Seen(r.stamp)
		if err != nil || seen {
			r.refusal = err
			return err
		}
		r.stamp, r.count = batch.Stamp(), r.count+len(values)
		if r.failedAt != batch.TxID() {
			r.failedAt = batch.TxID()
			return errors.New("the answer was lost")
		}
		return nil
	})).GlobalGrouping("source")
}

func (r *row) countUpTo(t *testing.T, z *txtest.ZooKeeper, limit int) {
	job := z.Start(t, txtest.Numbers(limit, 10), r.build)
	job.AwaitCommit(limit / 10)
	job.Stop()
}

func TestAStoreThatAsksSeenCountsEachBatchOnceAcrossCoordinators(t *testing.T) {
	r, z := new(row), new(txtest.ZooKeeper)
	for limit := 10; limit <= 700; limit += 10 { // more coordinators than a record remembers
		r.countUpTo(t, z, limit)
	}
	if r.count != 700 {
		t.Errorf("counted %d", r.count)
	}
}

func TestAStoreWithOnlyATxidGoesOnFromARecordOfTheFirstRelease(t *testing.T) {
	r := &row{stamp: "5", count: 50}
	r.countUpTo(t, txtest.Restored(t, []byte(`{"epoch":3,"committed":4,"last":[30,40],"open":[[40,50],[50,60]]}`)), 80)
	if r.count != 80 {
		t.Errorf("counted %d", r.count)
	}
}

func TestAStoreWithOnlyATxidStopsAtARecordThatBeganAnew(t *testing.T) {
	r := &row{stamp: "3", count: 30, writesAt: func(txid int64) bool { return txid >= 3 }}
	new(txtest.ZooKeeper).Start(t, txtest.Numbers(50, 10), r.build).AwaitError("begun anew or gone back")
}

func TestSeenStopsAtARecordThatBeganAnewOrWentBack(t *testing.T) {
	for name, c := range map[string]struct {
		// backupAt is the txid in the record that is left, or 0 for none. The row has reached txid 4.
		backupAt int
		writesAt func(txid int64) bool
	}{
		"wiped":                                {0, nil},
		"restored":                             {2, nil},
		"restored to just before the last one": {3, nil},
		"wiped, and next written further on":   {0, func(txid int64) bool { return txid > 4 }},
	} {
		t.Run(name, func(t *testing.T) {
			r, z, left := new(row), new(txtest.ZooKeeper), new(txtest.ZooKeeper)
			if c.backupAt > 0 {
				r.countUpTo(t, z, 10*c.backupAt)
				left = txtest.Restored(t, z.Backup(t))
			}
			r.countUpTo(t, z, 40)
			r.writesAt = c.writesAt
			job := left.Start(t, txtest.Numbers(100, 7), r.build)
			job.AwaitError("begun anew or gone back", "storm transactions reset state")
			job.Stop()
			if r.count != 40 || !errors.Is(r.refusal, transactional.ErrDiverged) {
				t.Errorf("counted %d, and was told %v", r.count, r.refusal)
			}
		})
	}
}

func TestSeenIsRefusedOutsideACommit(t *testing.T) {
	new(txtest.ZooKeeper).Start(t, txtest.Numbers(1, 1), func(tx *transactional.Builder) {
		tx.Bolt("early", txtest.Gather(func(_ context.Context, batch *transactional.Batch, _ []string) error {
			_, err := batch.Seen("")
			return err
		})).GlobalGrouping("source")
	}).AwaitError("only for the Finish of a committer")
}
