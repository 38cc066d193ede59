package nimbus

import (
	"context"
	"io"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/thriftapi"
)

func (d *daemon) Config() config.Config { return config.WithDefaults(d.conf, "") }

func (d *daemon) Stored(ctx context.Context, id string) (*graph.Topology, config.Config, error) {
	_, t, err := d.byID(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	topology, conf, err := d.readDist(ctx, t.Dists()[0].ID)
	if err != nil {
		return nil, nil, err
	}
	// Storm's clients count a component's tasks by this key.
	for id, tasks := range topology.Tasks(conf) {
		c := topology.Component(id)
		c.Config = config.Merge(c.Config, config.Config{config.Tasks.Name: tasks.Len()})
	}
	return topology, config.WithDefaults(conf, "topology."), nil
}

// readDist returns the graph and the configuration in one folder of stormdist.
func (d *daemon) readDist(ctx context.Context, id string) (*graph.Topology, config.Config, error) {
	topology, err := readStored(ctx, d, thriftapi.BlobKey(id, launch.CodeFile), thriftapi.DecodeCode)
	if err != nil {
		return nil, nil, err
	}
	conf, err := readStored(ctx, d, thriftapi.BlobKey(id, launch.ConfFile), config.DecodeStored)
	return topology, conf, err
}

func readStored[T any](ctx context.Context, d *daemon, key string, decode func([]byte) (T, error)) (none T, _ error) {
	blob, err := d.OpenBlob(ctx, key)
	if err != nil {
		return none, err
	}
	defer blob.Close()
	data, err := io.ReadAll(blob)
	if err != nil {
		return none, err
	}
	return decode(data)
}
