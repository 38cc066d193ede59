// Package ui is the daemon that shows a cluster in a browser, and serves Storm's REST API. All that it knows comes from
// nimbus and the supervisors.
//
// A topology's program that imports it also serves its own page, at the address that --gale-http names:
//
//	import _ "github.com/galestream/gale/ui"
package ui

import (
	"context"
	"log/slog"
	"net"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/systemd"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/ui/internal/rest"
	"github.com/galestream/gale/ui/internal/watch"
)

// Run is storm ui, until ctx ends. It needs no nimbus to start.
func Run(ctx context.Context, conf config.Config, log *slog.Logger) error {
	listener, err := network.ListenUI(ctx, conf)
	if err != nil {
		return err
	}
	return Serve(ctx, listener, conf, log)
}

// Serve is [Run] on a listener, which it closes.
func Serve(ctx context.Context, listener net.Listener, conf config.Config, log *slog.Logger) error {
	defer listener.Close()
	watcher := watch.New(conf)
	server, err := web.Server{Routes: routes(watcher, conf, log), Config: conf, Log: log}.WithLogins()
	if err != nil {
		return err
	}
	log.Info("the UI is listening", "url", network.Scheme(conf)+"://"+listener.Addr().String())
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(ctx, listener) })
	group.Go(func() error { watcher.Run(ctx, log); return nil })
	group.Go(func() error { systemd.Notify(ctx, watcher.Health); return nil })
	return group.Wait()
}

func routes(watcher *watch.Watcher, conf config.Config, log *slog.Logger) []web.Route {
	return slices.Concat(
		web.Monitoring("ui", conf, watcher.Health, func(web.Samples) {}),
		pages{watcher, nodeapi.NewClient(conf), conf, log}.routes(),
		rest.Routes(watcher, conf, log))
}
