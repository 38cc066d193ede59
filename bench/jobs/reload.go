package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/galestream/gale/topology"
)

type reloadParams struct {
	Notes string `help:"Folder in which each task notes when it has read each version." required:""`
	Tasks int    `default:"2"`
}

// reload has bolts that wait for each version of the blob "model", and read it.
var reload = topology.Define("reload", func(b *topology.Builder, p reloadParams) error {
	b.Set("topology.blobstore.map", map[string]any{"model": nil})
	b.Spout("silent", func() topology.Spout { return new(silentSpout) })
	b.BasicBolt("reader", func() topology.BasicBolt { return &reloadBolt{notes: p.Notes} }).Parallelism(p.Tasks).ShuffleGrouping("silent")
	return nil
})

type silentSpout struct{ topology.BaseSpout }

func (*silentSpout) Outputs() []topology.Stream      { return topology.Fields("nothing") }
func (*silentSpout) NextTuple(context.Context) error { return nil }

func (*silentSpout) Open(context.Context, *topology.Task, *topology.SpoutCollector) error { return nil }

type reloadBolt struct {
	topology.BaseBasicBolt
	notes     string
	stop      context.CancelFunc
	following sync.WaitGroup
}

func (r *reloadBolt) Prepare(_ context.Context, task *topology.Task) error {
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	r.following.Go(func() {
		if err := r.follow(ctx, task); err != nil {
			task.ReportError(err)
		}
	})
	return nil
}

// follow writes the time to the file {version}-{task} once it has read a version whole.
func (r *reloadBolt) follow(ctx context.Context, task *topology.Task) error {
	for {
		model, err := task.Blob("model")
		if err != nil {
			return err
		}
		if _, err := os.ReadFile(model.Path); err != nil {
			return err
		}
		note := filepath.Join(r.notes, fmt.Sprint(model.Version, "-", task.Index()))
		if err := os.WriteFile(note, fmt.Appendln(nil, time.Now().UnixNano()), 0o600); err != nil {
			return err
		}
		select {
		case <-model.Replaced:
		case <-ctx.Done():
			return nil
		}
	}
}

func (*reloadBolt) Execute(context.Context, *topology.Tuple, *topology.BasicCollector) error {
	return nil
}

func (r *reloadBolt) Cleanup(context.Context) error {
	r.stop()
	r.following.Wait()
	return nil
}
