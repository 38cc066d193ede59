package transactional

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/galestream/gale/internal/transaction"
	"github.com/galestream/gale/topology"
)

// An exposure says how far the earlier attempts at a batch may have got.
type exposure int

const (
	// unseen is for the first attempt.
	unseen exposure = iota
	// seenByBolts means that no committer has finished the batch.
	seenByBolts
	// seenByStores means that every emitter has emitted all its share, and that stores may hold a part of the result.
	seenByStores
)

// An emission is what the coordinator has told an emitter about one attempt at a batch.
type emission struct {
	// oldest is the first txid that is not committed.
	oldest   int64
	exposure exposure
}

// CheckPartial is for the Emit of a source that can lose records, but never gains any within a plan. Emit calls it when
// it has found only count records in a partition's plan, which has room for more, and returns its error.
//
// If an earlier attempt may have found other records, that is reported. If stores may hold a part of that attempt, it is
// an error, until an operator runs `storm transactions skip NAME TXID --missing`. The counts are kept in ZooKeeper,
// since the earlier attempt may have been another worker's. A plan that is found whole needs no call.
func (b *Batch) CheckPartial(ctx context.Context, partition string, plan fmt.Stringer, count int64) error {
	e, task, txid := b.sent.emission, topology.TaskFrom(ctx), b.TxID()
	if e == nil || task == nil {
		return errors.New("Batch.CheckPartial is only for a spout's Emit, with the context that it was given")
	}
	name := transaction.JournalBeside(b.Record(), "partition", partition)
	counts := map[int64]int64{}
	journal, err := openJournal(ctx, task, name, &counts)
	if err != nil {
		return err
	}
	if earlier, known := counts[txid]; known && earlier == count {
		return nil
	}

	found := fmt.Sprintf("txid %d finds %d records in %s, of %s", txid, count, plan, partition)
	switch e.exposure {
	case seenByStores:
		return fmt.Errorf("%s, but had more when its commit began, so it cannot be repeated exactly. "+
			"To commit what is left of it, run `storm transactions skip %s %d --missing`", found, b.Record(), txid)
	case seenByBolts:
		task.ReportError(fmt.Errorf("%s, and goes on with those. An earlier attempt may have had more", found))
	case unseen:
	}
	maps.DeleteFunc(counts, func(other, _ int64) bool { return other < e.oldest })
	counts[txid] = count
	document, _ := json.Marshal(counts) // they are only numbers
	if err := journal.Write(ctx, document); err != nil {
		return fmt.Errorf("saving the transactional state %q: %w", name, err)
	}
	return nil
}
