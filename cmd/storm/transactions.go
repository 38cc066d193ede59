package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/transaction"
	"github.com/galestream/gale/thriftapi"
)

const aRecord = "the name that the topology gives to transactional.New"

func (a *app) transactions() *cobra.Command {
	command := &cobra.Command{
		Use:   "transactions",
		Short: "See a transactional topology's progress, skip a stuck batch, or start over",
		Long:  "See a transactional topology's progress, skip a stuck batch, or start over. NAME is " + aRecord + ".",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("transactions needs list, show, skip or reset")
		},
	}
	command.AddCommand(a.listTransactions(), a.showTransactions(), a.skipTransaction(), a.resetTransactions())
	return command
}

func (a *app) listTransactions() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the records, those of killed topologies too",
		Args:  cobra.NoArgs,
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, _ []string) error {
			names, err := nimbus.TransactionNames(ctx)
			for _, name := range names {
				fmt.Println(printable(name))
			}
			return err
		}),
	}
}

func (a *app) showTransactions() *cobra.Command {
	return &cobra.Command{
		Use:   "show NAME",
		Short: "Show what is committed, the open batches, and why the oldest fails",
		Args:  needs(aRecord, false),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, names []string) error {
			record, err := nimbus.TransactionRecord(ctx, names[0])
			if err == nil {
				printTransactions(record)
			}
			return err
		}),
	}
}

func printTransactions(record thriftapi.TransactionRecord) {
	progress, state := record.Progress, "gone"
	if record.Running {
		state = "running"
	}
	fmt.Printf("Topology: %s (%s)\n", printable(record.TopologyID), state)
	fmt.Printf("Committed: txid %d %s\n", progress.Committed, printable(string(progress.Last)))
	if progress.Skipped > 0 {
		fmt.Printf("Last skipped: txid %d\n", progress.Skipped)
	}
	for i, plan := range progress.Open {
		fmt.Printf("Open: txid %d %s\n", progress.Oldest()+int64(i), printable(string(plan)))
	}
	if failure := progress.Failure; failure != nil {
		fmt.Printf("\nTxid %d has failed %d time(s) since %s.\n", progress.Oldest(), failure.Attempts, failure.Since.Format(time.RFC3339))
		fmt.Printf("It has: %s\nLast cause: %s\n", printable(failure.Batch), printable(failure.Cause))
	}
	if progress.Committing && progress.Failure != nil {
		fmt.Println("Its commit has begun, so stores may hold a part of it.")
	}
	if progress.Skip != nil {
		fmt.Printf("An order to skip txid %d awaits the coordinator.\n", progress.Skip.TxID)
	}
}

func (a *app) skipTransaction() *cobra.Command {
	var skip transaction.Skip
	command := &cobra.Command{
		Use:   "skip NAME TXID",
		Short: "Give up the oldest open batch, with all its tuples",
		Long: `Give up the oldest open batch, with all its tuples. What stores already hold of it stays.
A running topology does so when the batch next fails. If it is committed first, nothing is skipped.`,
		Args: func(_ *cobra.Command, arguments []string) (err error) {
			if len(arguments) == 2 {
				skip.TxID, err = strconv.ParseInt(arguments[1], 10, 64)
			}
			if err != nil || skip.TxID < 1 {
				return fmt.Errorf("skip needs %s, and the txid that `storm transactions show` gives", aRecord)
			}
			return nil
		},
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, arguments []string) error {
			if err := nimbus.SkipTransaction(ctx, arguments[0], skip); err != nil {
				return err
			}
			return awaitSkip(ctx, nimbus, arguments[0], skip)
		}),
	}
	command.Flags().BoolVar(&skip.OnlyMissing, "missing", false, "give up only the records that Kafka no longer has, and commit the rest")
	return command
}

const (
	// skipPatience outlasts an attempt that takes the default message timeout to fail.
	skipPatience     = 45 * time.Second
	skipPollInterval = 200 * time.Millisecond
)

func awaitSkip(ctx context.Context, nimbus *thriftapi.Client, name string, skip transaction.Skip) error {
	for deadline := time.Now().Add(skipPatience); time.Now().Before(deadline); time.Sleep(skipPollInterval) {
		record, err := nimbus.TransactionRecord(ctx, name)
		switch progress := record.Progress; {
		case err != nil:
			return fmt.Errorf("the order is stored, but its outcome is unknown: %w", err)
		case progress.Skip != nil && progress.Skip.TxID == skip.TxID:
			continue
		case skip.OnlyMissing:
			fmt.Printf("Txid %d of %s goes on with the records that are left\n", skip.TxID, name)
		case progress.Skipped == skip.TxID:
			fmt.Printf("Skipped txid %d of %s\n", skip.TxID, name)
		default:
			fmt.Printf("Txid %d of %s was not skipped, as it was committed first\n", skip.TxID, name)
		}
		return nil
	}
	fmt.Printf("The order is stored. The topology will carry it out if txid %d fails again; it must be active for that\n", skip.TxID)
	return nil
}

func (a *app) resetTransactions() *cobra.Command {
	return &cobra.Command{
		Use:   "reset NAME",
		Short: "Delete a record that no topology is using, so that the next one starts from txid 1",
		Args:  needs(aRecord, false),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, names []string) error {
			record, unreadable := nimbus.TransactionRecord(ctx, names[0]) // a damaged one can still be reset
			if err := nimbus.ResetTransactions(ctx, names[0]); err != nil {
				return err
			}
			if unreadable == nil {
				printTransactions(record)
			}
			fmt.Printf("Deleted the record %s. Give the next topology of that name an empty store\n", names[0])
			return nil
		}),
	}
}
