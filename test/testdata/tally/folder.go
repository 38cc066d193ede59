package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
)

// A folder is a sink that makes an empty file for each row, with the amount as its extension. It is down while the folder
// does not exist.
type folder string

func (f folder) Write(_ context.Context, batch *sink.Batch[int64]) error {
	for i, amount := range batch.Rows() {
		name := fmt.Sprintf("%s-%d-%d.%d", batch.Writer, batch.Number, i, amount)
		if err := os.WriteFile(filepath.Join(string(f), name), nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func amountOf(in *topology.Tuple) (int64, error) { return in.Int(1), nil }
