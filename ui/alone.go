package ui

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/ui/internal/watch"
	"github.com/galestream/gale/worker"
)

// Importing this package is how a topology's program asks for its page.
func init() { worker.Page = pageAlone }

// pageAlone serves a topology that runs in this process. It only shows: what an admin may do needs a nimbus or a supervisor.
func pageAlone(monitor *worker.Monitor, conf config.Config, log *slog.Logger) ([]web.Route, func(context.Context)) {
	p := pages{watcher: watch.Of(monitor), conf: conf, log: log}
	routes := append(assetRoutes(),
		web.Read("GET /api/gale/cluster", web.JSON(p.clusterAlone)),
		web.Read("GET /api/gale/topologies/{id}", web.JSON(p.topologyAlone)),
	)
	return routes, func(ctx context.Context) { p.watcher.Run(ctx, log) }
}

func (p pages) clusterAlone(r *http.Request) (object, error) {
	cluster, err := p.cluster(r)
	if err != nil {
		return nil, err
	}
	cluster["alone"], cluster["problems"] = true, nil // it is no problem that there is no supervisor
	return cluster, nil
}

func (p pages) topologyAlone(r *http.Request) (object, error) {
	topology, err := p.topology(r)
	if err != nil {
		return nil, err
	}
	topology["alone"], topology["admin"], topology["actions"] = true, false, false
	delete(topology, "cluster_problems")
	return topology, nil
}
