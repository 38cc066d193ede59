package nimbus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/transaction"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

func (d *daemon) TransactionNames(ctx context.Context) ([]string, error) {
	if err := d.catchUp(ctx); err != nil {
		return nil, err
	}
	journals, err := d.state.Journals(ctx)
	return slices.DeleteFunc(journals, func(name string) bool { return transaction.RecordOf(name) != name }), err
}

// checkRecordName keeps the calls away from the journals that tasks keep beside a record.
func (d *daemon) checkRecordName(ctx context.Context, name string) error {
	names, err := d.TransactionNames(ctx)
	if err == nil && !slices.Contains(names, name) {
		return fmt.Errorf("there is no transactional record %.200q: `storm transactions list` has those that there are", name)
	}
	return err
}

func (d *daemon) TransactionRecord(ctx context.Context, name string) (thriftapi.TransactionRecord, error) {
	if err := d.checkRecordName(ctx, name); err != nil {
		return thriftapi.TransactionRecord{}, err
	}
	journal, err := d.state.ReadJournal(ctx, name)
	if err != nil {
		return thriftapi.TransactionRecord{}, err
	}
	progress, err := progressIn(journal)
	return thriftapi.TransactionRecord{TopologyID: journal.Topology, Running: journal.Running, Progress: progress}, err
}

func progressIn(journal zkstate.JournalState) (progress transaction.Progress, err error) {
	if journal.Document != nil {
		err = json.Unmarshal(journal.Document, &progress)
	}
	return progress, err
}

func (d *daemon) SkipTransaction(ctx context.Context, name string, skip transaction.Skip) error {
	if err := d.checkRecordName(ctx, name); err != nil {
		return err
	}
	term, err := d.leading(ctx)
	if err != nil {
		return err
	}
	err = term.EditJournal(ctx, name, func(journal zkstate.JournalState) ([]byte, error) { return withSkip(journal, skip) })
	if err != nil {
		return fmt.Errorf("cannot skip in %s: %w", name, explainDoubt(err))
	}
	d.log.Warn("a batch is to be skipped", "record", name, "txid", skip.TxID, "only_missing", skip.OnlyMissing, "by", access.From(ctx).Name)
	return nil
}

// withSkip leaves the order to a running coordinator, which alone knows whether an attempt is under way.
func withSkip(journal zkstate.JournalState, skip transaction.Skip) ([]byte, error) {
	progress, err := progressIn(journal)
	if err != nil {
		return nil, err
	}
	if err := progress.Order(skip); err != nil {
		return nil, err
	}
	if !journal.Running {
		progress.Obey()
	} else if len(progress.Planners) == 0 {
		return nil, errors.New("its topology was built with the first release of Gale, and takes no orders: kill it, skip, and submit it again")
	}
	return json.Marshal(progress)
}

func (d *daemon) ResetTransactions(ctx context.Context, name string) error {
	if err := d.checkRecordName(ctx, name); err != nil {
		return err
	}
	term, err := d.leading(ctx)
	if err != nil {
		return err
	}
	err = term.DeleteJournals(ctx, name, func(other string) bool { return transaction.RecordOf(other) == name })
	if err != nil {
		return fmt.Errorf("cannot reset %s: %w", name, explainDoubt(err))
	}
	d.log.Warn("a transactional record was reset", "record", name, "by", access.From(ctx).Name)
	return nil
}
