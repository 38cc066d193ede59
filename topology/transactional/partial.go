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

// CheckPartial is for the Emit of a source whose plans may not hold the same records every time. Emit calls it when
// it has found only count records in a partition's plan, which has room for more, and returns its error. Otherwise it
// calls [Batch.CheckWhole].
//
// If an earlier attempt may have found other records, that is reported. If stores may hold a part of that attempt, it is
// an error, until an operator runs `storm transactions skip NAME TXID --missing`. The counts are kept in ZooKeeper,
// since the earlier attempt may have been another worker's.
func (b *Batch) CheckPartial(ctx context.Context, partition string, plan fmt.Stringer, count int64) error {
	return b.checkCount(ctx, partition, plan, count)
}

// CheckWhole is [Batch.CheckPartial] for a plan in which Emit has found all that there is room for. An earlier attempt
// may have found less, as in a replica that was further compacted. In a first attempt it costs nothing.
func (b *Batch) CheckWhole(ctx context.Context, partition string, plan fmt.Stringer) error {
	return b.checkCount(ctx, partition, plan, whole)
}

// whole is the count of a plan that has no gaps. The journal leaves those out.
const whole = -1

func (b *Batch) checkCount(ctx context.Context, partition string, plan fmt.Stringer, count int64) error {
	e, task, txid := b.sent.emission, topology.TaskFrom(ctx), b.TxID()
	if e == nil || task == nil {
		return errors.New("Batch.CheckPartial and Batch.CheckWhole are only for a spout's Emit, with the context that it was given")
	}
	if count == whole && e.exposure == unseen {
		return nil
	}
	name := transaction.JournalBeside(b.Record(), "partition", partition)
	counts := map[int64]int64{}
	journal, err := openJournal(ctx, task, name, &counts)
	if err != nil {
		return err
	}
	earlier, known := counts[txid]
	if !known {
		earlier = whole
	}
	if earlier == count {
		return nil
	}

	found := fmt.Sprintf("txid %d finds %d records in %s, of %s", txid, count, plan, partition)
	if count == whole {
		found = fmt.Sprintf("txid %d finds all the records in %s, of %s", txid, plan, partition)
	}
	before := "more"
	if count == whole || known && earlier < count {
		before = "fewer"
	}
	switch e.exposure {
	case seenByStores:
		return fmt.Errorf("%s, but had %s when its commit began, so it cannot be repeated exactly. "+
			"To commit it as it is now, run `storm transactions skip %s %d --missing`", found, before, b.Record(), txid)
	case seenByBolts:
		task.ReportError(fmt.Errorf("%s, and goes on with those. An earlier attempt may have had %s", found, before))
	case unseen:
	}
	counts[txid] = count
	maps.DeleteFunc(counts, func(other, count int64) bool { return other < e.oldest || count == whole })
	document, _ := json.Marshal(counts) // they are only numbers
	if err := journal.Write(ctx, document); err != nil {
		return fmt.Errorf("saving the transactional state %q: %w", name, err)
	}
	return nil
}
