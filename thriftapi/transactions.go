package thriftapi

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/galestream/gale/internal/transaction"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// Transactions is the part of a [Nimbus] for the records of transactional topologies, by the names that those
// gave to transactional.New.
type Transactions interface {
	TransactionNames(ctx context.Context) ([]string, error)
	TransactionRecord(ctx context.Context, name string) (TransactionRecord, error)
	// SkipTransaction gives up the oldest open batch. A running coordinator does so when the batch next fails.
	SkipTransaction(ctx context.Context, name string, skip transaction.Skip) error
	// ResetTransactions deletes a record that no topology is using.
	ResetTransactions(ctx context.Context, name string) error
}

// A TransactionRecord is the progress of a transactional topology.
type TransactionRecord struct {
	// TopologyID is of the one that used the record last. Running says that it still exists.
	TopologyID string
	Running    bool
	Progress   transaction.Progress
}

func (s service) GetTransactionNames(ctx context.Context) ([]string, error) {
	names, err := s.nimbus.TransactionNames(ctx)
	// A nil list would be sent as no result at all.
	return append([]string{}, names...), err
}

func (s service) GetTransactionRecord(ctx context.Context, name string) (*wire.TransactionRecord, error) {
	record, err := s.nimbus.TransactionRecord(ctx, name)
	if err != nil {
		return nil, err
	}
	progress, err := json.Marshal(record.Progress)
	return &wire.TransactionRecord{TopologyID: record.TopologyID, Running: record.Running, JSONProgress: string(progress)}, err
}

func (s service) SkipTransaction(ctx context.Context, name string, txid int64, onlyMissing bool) error {
	return s.nimbus.SkipTransaction(ctx, name, transaction.Skip{TxID: txid, OnlyMissing: onlyMissing})
}

func (s service) ResetTransactions(ctx context.Context, name string) error {
	return s.nimbus.ResetTransactions(ctx, name)
}

// TransactionNames lists the transactional records.
func (c *Client) TransactionNames(ctx context.Context) ([]string, error) {
	return ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) ([]string, error) {
		return nimbus.GetTransactionNames(ctx)
	})
}

// TransactionRecord reads one.
func (c *Client) TransactionRecord(ctx context.Context, name string) (TransactionRecord, error) {
	encoded, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (*wire.TransactionRecord, error) {
		return nimbus.GetTransactionRecord(ctx, name)
	})
	if err != nil {
		return TransactionRecord{}, err
	}
	record := TransactionRecord{TopologyID: encoded.TopologyID, Running: encoded.Running}
	if err := json.Unmarshal([]byte(encoded.JSONProgress), &record.Progress); err != nil {
		return TransactionRecord{}, fmt.Errorf("nimbus sent a malformed record: %w", err)
	}
	return record, nil
}

// SkipTransaction is [Transactions.SkipTransaction].
func (c *Client) SkipTransaction(ctx context.Context, name string, skip transaction.Skip) error {
	return c.do(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
		return nimbus.SkipTransaction(ctx, name, skip.TxID, skip.OnlyMissing)
	})
}

// ResetTransactions is [Transactions.ResetTransactions].
func (c *Client) ResetTransactions(ctx context.Context, name string) error {
	return c.do(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error { return nimbus.ResetTransactions(ctx, name) })
}
