package watch

import (
	"context"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/thriftapi"
)

// A Source answers the questions that a [Watcher] asks: nimbus, or a topology that runs in this process.
type Source interface {
	Cluster(ctx context.Context) (thriftapi.Cluster, error)
	Stored(ctx context.Context, id string) (*graph.Topology, config.Config, error)
	TopologyInfoByName(ctx context.Context, name string) (thriftapi.TopologyInfo, error)
}

// Of returns a watcher of a source that is no nimbus, so [Watcher.Nimbus] and [Watcher.Act] are not for it.
func Of(local Source) *Watcher {
	return &Watcher{local: local, topologies: map[string]*topology{}}
}

func (w *Watcher) source(ctx context.Context) (Source, error) {
	if w.local != nil {
		return w.local, nil
	}
	return w.Nimbus(ctx)
}

func (w *Watcher) hangUp(ctx context.Context) {
	if w.local != nil {
		return
	}
	if nimbus, _ := w.Nimbus(ctx); nimbus != nil {
		_ = nimbus.Close()
	}
}
