package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
)

type ledgerParams struct {
	Payments string `help:"File that grows by lines of one length, each with an account and an amount." required:""`
	Balances string `help:"Folder for a file of lines for each batch, each with an account and its balance after a payment." required:""`
}

const (
	lineBytes   = len("0000 0000\n")
	paymentCost = 10 * time.Millisecond
)

type payment struct{ Account, Amount int }

var (
	position = state.NewTable[int64]("position")
	balances = state.NewValue[int]("balances")
)

// ledger is a stream that keeps each account's balance, and takes 10 ms for a payment.
var ledger = topology.Define("ledger", func(b *topology.Builder, p ledgerParams) error {
	payments := stream.From(b, "payments", func() stream.Source[payment] { return &tail{path: p.Payments} })
	byAccount := stream.KeyBy(payments, func(p payment) int { return p.Account })
	stream.Process(byAccount, "book", book, nil, balances).To("out", func() sink.Sink[string] { return folder(p.Balances) })
	return nil
})

func book(c *stream.Call[int, string], p payment) error {
	time.Sleep(paymentCost)
	balance := balances.Edit(c.StateKey())
	*balance += p.Amount
	c.Emit(fmt.Sprintln(p.Account, *balance))
	return nil
}

// A tail reads a growing file, and reports how many lines it is behind.
type tail struct {
	topology.BaseSpout
	path    string
	file    *os.File
	out     stream.Output[payment]
	backlog *topology.Gauge
}

func (*tail) Keeps() []topology.State { return []topology.State{position} }

func (t *tail) Open(_ context.Context, task *topology.Task, out stream.Output[payment]) (err error) {
	t.out, t.backlog = out, task.Gauge("source.backlog")
	t.file, err = os.Open(t.path)
	return err
}

func (t *tail) Next(ctx context.Context) error {
	info, err := t.file.Stat()
	if err != nil {
		return err
	}
	read := position.Get(ctx, "lines")
	left := info.Size()/int64(lineBytes) - read
	t.backlog.Set(float64(left))
	if left == 0 {
		return nil
	}
	line := make([]byte, lineBytes)
	if _, err := t.file.ReadAt(line, read*int64(lineBytes)); err != nil {
		return err
	}
	var p payment
	if _, err := fmt.Sscanf(string(line), "%d %d", &p.Account, &p.Amount); err != nil {
		return err
	}
	t.out.Emit(p)
	position.Set(ctx, "lines", read+1)
	return nil
}

func (t *tail) Close(context.Context) error { return t.file.Close() }

// A folder is a sink that names each file after its batch, so a batch that is written twice is there once.
type folder string

func (f folder) Write(_ context.Context, batch *sink.Batch[string]) error {
	var text strings.Builder
	for _, row := range batch.Rows() {
		text.WriteString(row)
	}
	path := filepath.Join(string(f), fmt.Sprintf("%s-%d", batch.Writer, batch.Number))
	draft := fmt.Sprintf("%s.%d.new", path, os.Getpid())
	if err := os.WriteFile(draft, []byte(text.String()), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path+".txt")
}
