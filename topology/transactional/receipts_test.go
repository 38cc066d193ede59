package transactional_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/galestream/gale/internal/testenv/txtest"
	"github.com/galestream/gale/topology/transactional"
)

func TestATaskRemembersTheStoresThatItWroteLast(t *testing.T) {
	z := new(txtest.ZooKeeper)
	commitUpTo := func(txid int, finish func(context.Context, *transactional.Batch, []string) error) {
		job := z.Start(t, txtest.Numbers(txid, 1), func(tx *transactional.Builder) {
			tx.Committer("write", txtest.Gather(finish)).GlobalGrouping("source")
		})
		job.AwaitCommit(txid)
		job.Stop()
	}
	commitUpTo(257, func(ctx context.Context, batch *transactional.Batch, _ []string) error {
		return batch.Confirm(ctx, fmt.Sprint("store ", batch.TxID()), "")
	})
	commitUpTo(258, func(ctx context.Context, batch *transactional.Batch, _ []string) error {
		if err := batch.Confirm(ctx, "store 257", ""); err != nil {
			return err
		}
		for store, want := range map[string]int64{"store 1": 0, "store 2": 2, "store 257": 257} {
			got, err := batch.Confirmed(ctx, store, "")
			if err != nil || got != want {
				t.Errorf("%s has %d, %v; want %d", store, got, err, want)
			}
		}
		return nil
	})
}
