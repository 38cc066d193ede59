// Package drpc is the daemon that takes calls of functions, over Thrift and HTTP, and passes them to the topologies that
// serve them. It stores nothing, and needs neither nimbus nor ZooKeeper. Topologies and callers import topology/drpc.
package drpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/calls/board"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/systemd"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/thriftapi/drpcapi"
)

// warmUp is how long a new server lets calls wait for its workers, which redial twice a second.
const warmUp = 2 * time.Second

// Run is storm drpc, until ctx ends.
func Run(ctx context.Context, conf config.Config, log *slog.Logger) error {
	server, err := Listen(ctx, conf)
	if err != nil {
		return err
	}
	return server.Serve(ctx, log)
}

// A Server is a DRPC server whose ports are open.
type Server struct {
	conf config.Config
	// listeners are by the key of their port. One that is switched off is absent.
	listeners map[string]net.Listener
}

var portKeys = []config.Key[int]{config.DRPCPort, config.DRPCInvocationsPort, config.DRPCHTTPPort}

// Listen opens the ports of a server, which must then be served or closed.
func Listen(ctx context.Context, conf config.Config) (*Server, error) {
	conf, err := config.Normalize(conf)
	if err != nil {
		return nil, err
	}
	s := &Server{conf: conf, listeners: map[string]net.Listener{}}
	for _, key := range portKeys {
		if key.Get(conf) < 0 {
			continue
		}
		listener, err := network.Listen(ctx, conf, key.Get(conf))
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("%s: %w", key.Name, err)
		}
		s.listeners[key.Name] = listener
	}
	return s, nil
}

// Config returns the keys by which callers and workers find s, with the ports that it got.
func (s *Server) Config() config.Config {
	conf := config.Config{"drpc.servers": []string{config.LocalHostname.Get(s.conf)}}
	for _, key := range portKeys {
		conf[key.Name] = -1
		if listener := s.listeners[key.Name]; listener != nil {
			conf[key.Name] = network.PortOf(listener)
		}
	}
	return conf
}

// Close closes the ports of a server that is not being served.
func (s *Server) Close() {
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
}

// Serve answers until ctx ends. It then fails the calls in progress, and closes s.
func (s *Server) Serve(ctx context.Context, log *slog.Logger) error {
	defer s.Close()
	maxBytes := config.DRPCMaxBytes.Get(s.conf)
	d := &daemon{conf: s.conf, log: log, board: board.New(s.conf, warmUp), callers: access.Admins}
	d.forCallers, d.forPollers = drpcapi.ForCallers(d.board, maxBytes), drpcapi.ForPollers(d.board, maxBytes)
	if config.DRPCCallers.Get(s.conf) == string(access.ReadOnly) {
		d.callers = access.Readers
	}
	log.Info("the DRPC server is listening", "where", s.Config())

	// The ports outlast the board, so that each caller is told why its call has ended.
	group, running := errgroup.WithContext(ctx)
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	group.Go(func() error {
		<-running.Done()
		d.board.Close()
		stopServing()
		return nil
	})
	group.Go(func() error { return d.accept(serving, s.listeners[config.DRPCInvocationsPort.Name], d.serveWorker) })
	if listener := s.listeners[config.DRPCPort.Name]; listener != nil {
		group.Go(func() error { return d.accept(serving, listener, d.serveCaller) })
	}
	if listener := s.listeners[config.DRPCHTTPPort.Name]; listener != nil {
		group.Go(func() error { return web.Server{Routes: d.routes(), Config: s.conf, Log: log}.Serve(serving, listener) })
	}
	group.Go(func() error { systemd.Notify(running, d.health); return nil })
	return group.Wait()
}

// health has nothing to depend on. It hangs if the board does, which the watchdog then notices.
func (d *daemon) health() error {
	if d.board.IsClosed() {
		return errors.New("the DRPC server is shutting down")
	}
	return nil
}
