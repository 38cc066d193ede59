package nimbus

import (
	"context"
	"io"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/drain"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

func (d *daemon) Config() config.Config { return config.WithDefaults(d.conf, "") }

func (d *daemon) Stored(ctx context.Context, id string) (*graph.Topology, config.Config, error) {
	_, t, err := d.byID(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	topology, conf, err := d.readDist(ctx, t.DistID())
	if err != nil {
		return nil, nil, err
	}
	// A rebalance changes the workers and the executors in the record alone.
	conf[config.Workers.Name] = t.Topology.WantedWorkers
	sizes := make(map[string]zkstate.Component, len(t.Topology.Components))
	for _, size := range t.Topology.Components {
		sizes[size.ID] = size
	}
	for i := range topology.Components {
		c := &topology.Components[i]
		c.Parallelism = sizes[c.ID].Executors
		// Storm's clients count a component's tasks by this key.
		c.Config = config.Merge(c.Config, config.Config{config.Tasks.Name: sizes[c.ID].Tasks.Len()})
	}
	return topology, config.WithDefaults(conf, "topology."), nil
}

// quietPeriod is [drain.QuietPeriod] for the topology in a folder. If that is lost, so are the lengths of its ticks, and
// the shortest period lets the replace that mends the topology go ahead.
func (d *daemon) quietPeriod(ctx context.Context, distID string) time.Duration {
	topology, conf, err := d.readDist(ctx, distID)
	if err != nil {
		return drain.ShortestQuiet
	}
	return drain.QuietPeriod(topology, conf)
}

// readDist returns the graph and the configuration in one folder of stormdist.
func (d *daemon) readDist(ctx context.Context, id string) (*graph.Topology, config.Config, error) {
	topology, err := readStored(ctx, d, thriftapi.BlobKey(id, launch.CodeFile), thriftapi.DecodeCode)
	if err != nil {
		return nil, nil, err
	}
	conf, err := d.readConf(ctx, id)
	return topology, conf, err
}

func (d *daemon) readConf(ctx context.Context, distID string) (config.Config, error) {
	return readStored(ctx, d, thriftapi.BlobKey(distID, launch.ConfFile), config.DecodeStored)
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
