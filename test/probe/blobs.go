package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/galestream/gale/test/internal/note"
	"github.com/galestream/gale/topology"
)

type reloadingParams struct {
	Params params `embed:""`
	File   string `help:"The file to read within the blob, if that is unpacked."`
}

// reloading has two tasks, which note each version of the blob with the local name "data".
var reloading = topology.Define("reloading", func(b *topology.Builder, p reloadingParams) error {
	b.Spout("reader", func() topology.Spout { return &blobReader{reloadingParams: p} }).Parallelism(2)
	return nil
})

type blobReader struct {
	topology.BaseSpout
	reloadingParams
	noted topology.Blob
}

func (*blobReader) Outputs() []topology.Stream { return topology.Fields("nothing") }

func (*blobReader) Open(context.Context, *topology.Task, *topology.SpoutCollector) error { return nil }

func (r *blobReader) NextTuple(ctx context.Context) error {
	if r.noted.Path != "" && !r.noted.IsReplaced() {
		return nil
	}
	task := topology.TaskFrom(ctx)
	current, err := task.Blob("data")
	if err != nil {
		return err
	}
	text, err := os.ReadFile(filepath.Join(current.Path, r.File))
	if err != nil {
		return err
	}
	r.noted = current
	return note.Append(r.Params.Notes, note.Note{Index: task.Index(), Key: string(text), Number: int(current.Version)})
}
