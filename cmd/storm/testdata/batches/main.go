// Batches is a transactional topology for the tests of storm transactions. Batch N has the number N, and its commit
// makes the file N in a folder, unless the file bad-N is there.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

type parameters struct {
	Folder string `required:""`
	Last   int    `required:""`
}

func main() {
	gale.Main(topology.Define("batches", func(b *topology.Builder, p parameters) error {
		tx := transactional.New(b, "numbers")
		tx.Spout("source", transactional.From(func() transactional.Spout[int] { return source{p} }))
		tx.Committer("files", func() transactional.Bolt { return files{p} }).GlobalGrouping("source")
		return nil
	}))
}

type source struct{ parameters }

func (source) Outputs() []topology.Stream                 { return topology.Fields("n") }
func (source) Open(context.Context, *topology.Task) error { return nil }
func (source) Close(context.Context) error                { return nil }

func (s source) Plan(_ context.Context, _ int64, previous int) (int, bool, error) {
	return previous + 1, previous < s.Last, nil
}

func (source) Emit(_ context.Context, n int, batch *transactional.Batch) error {
	batch.Emit(n)
	return nil
}

type files struct{ parameters }

func (files) Outputs() []topology.Stream { return nil }

func (files) Execute(context.Context, *topology.Tuple, *transactional.Batch) error { return nil }

func (f files) Finish(_ context.Context, batch *transactional.Batch) error {
	if _, err := os.Stat(filepath.Join(f.Folder, fmt.Sprint("bad-", batch.TxID()))); err == nil {
		return fmt.Errorf("%d is bad", batch.TxID())
	}
	return os.WriteFile(filepath.Join(f.Folder, fmt.Sprint(batch.TxID())), nil, 0o644)
}
