package transaction

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/galestream/gale/internal/program"
)

// An Exposure says how far the earlier attempts at a batch may have got.
type Exposure int

const (
	// Unseen is for the first attempt.
	Unseen Exposure = iota
	// SeenByBolts means that no committer has finished the batch.
	SeenByBolts
	// SeenByStores means that every emitter has emitted all its share, and that stores may hold a part of the result.
	SeenByStores
)

// An Emission is one emitter's part in one attempt at a batch. The context of a spout's Emit has it.
type Emission struct {
	// Name is that of the record.
	Name string
	// Oldest is the first txid that is not committed.
	TxID, Oldest int64
	Exposure     Exposure
}

type emissionKey struct{}

// WithEmission returns a context in which [EmissionFrom] finds e.
func WithEmission(ctx context.Context, e Emission) context.Context {
	return context.WithValue(ctx, emissionKey{}, e)
}

// EmissionFrom returns the emission that ctx belongs to.
func EmissionFrom(ctx context.Context) Emission {
	e, _ := ctx.Value(emissionKey{}).(Emission)
	return e
}

// CheckPartial is for a source that can lose records but never gains any within a plan. An emitter calls it when it
// has found only count records in a partition's plan, which has room for more. If an earlier attempt may have found
// others, that is reported; and if stores may hold a part of that attempt, it is an error.
//
// The counts are kept in a journal of the partition, since the earlier attempt may have been another worker's.
// A plan that was found whole costs nothing, as it is known by having no count.
func (e Emission) CheckPartial(ctx context.Context, partition string, plan fmt.Stringer, count int64) error {
	task := program.TaskFrom(ctx).Surroundings()
	name := taskJournal(e.Name, "partition", partition)
	journal, document, err := task.Claim(ctx, name)
	counts := map[int64]int64{}
	if err == nil && document != nil {
		err = json.Unmarshal(document, &counts)
	}
	if err != nil {
		return fmt.Errorf("opening the transactional state %q: %w", name, err)
	}
	if earlier, known := counts[e.TxID]; known && earlier == count {
		return nil
	}

	found := fmt.Sprintf("txid %d finds %d records in %s, of %s", e.TxID, count, plan, partition)
	switch e.Exposure {
	case SeenByStores:
		return fmt.Errorf("%s, but had more when its commit began, so it cannot be repeated exactly. "+
			"To commit what is left of it, run `storm transactions skip %s %d --missing`", found, e.Name, e.TxID)
	case SeenByBolts:
		task.Report(fmt.Errorf("%s, and goes on with those. An earlier attempt may have had more", found))
	case Unseen:
	}
	maps.DeleteFunc(counts, func(txid, _ int64) bool { return txid < e.Oldest })
	counts[e.TxID] = count
	document, _ = json.Marshal(counts) // they are only numbers
	if err := journal.Write(ctx, document); err != nil {
		return fmt.Errorf("saving the transactional state %q: %w", name, err)
	}
	return nil
}
