package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/web"
)

// Page returns the routes of a topology's page, and a loop that they need. It is nil unless the program imports package
// ui, which sets it. So a program that does not is built without the UI.
var Page func(*Monitor, config.Config, *slog.Logger) ([]web.Route, func(context.Context))

var errNoPage = errors.New(`this program serves /health and /metrics. For the topology's page, add import _ "github.com/galestream/gale/ui" to it`)

// A localServer serves the health, the metrics and the page of a topology in local mode.
type localServer struct {
	listener net.Listener
	web      web.Server
	counts   *errorCounts

	cancel     context.CancelFunc
	goroutines sync.WaitGroup
}

// listenLocally opens address by the rules of the UI. It answers nothing until [localServer.start].
func listenLocally(address string, conf config.Config, log *slog.Logger) (*localServer, error) {
	host, portText, splitErr := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil {
		return nil, errors.New("write HOST:PORT, such as localhost:8080, or :8080 for all of this machine's addresses")
	}
	conf = config.Merge(conf, config.Config{config.UIHost.Name: cmp.Or(host, "0.0.0.0"), config.UIPort.Name: int(port)})
	switch {
	case network.IsLoopback(host):
		// A developer's storm.yaml may name the certificate with which they call a cluster, and that cannot serve.
		delete(conf, config.TLSDir.Name)
		delete(conf, config.UIUsersFile.Name)
	case !network.Secured(conf) && !config.Insecure.Get(conf):
		return nil, fmt.Errorf("other machines could read the topology's errors and configuration there. Write localhost:%d, or set %s for TLS, "+
			"or on a network that you trust add -c %s=true", port, config.TLSDir.Name, config.Insecure.Name)
	}
	server, err := web.Server{Config: conf, Log: log}.WithLogins()
	if err != nil {
		return nil, err
	}
	listener, err := network.ListenBrowsers(context.Background(), conf)
	if err != nil {
		return nil, err
	}
	return &localServer{listener: listener, web: server, counts: newErrorCounts()}, nil
}

// start serves l, whose tasks need not have started: a probe gets an answer while state is being restored.
func (s *localServer) start(l *Local, g *graph.Topology, conf config.Config) {
	secret.RememberIn([]any{conf, g.Parameters})
	secret.RememberExpected()
	monitor := &Monitor{
		local: l, graph: g, conf: conf, host: config.UIHost.Get(s.web.Config), port: network.PortOf(s.listener), started: time.Now(),
		counts: s.counts, histories: map[int]*stats.History{}, reports: map[string][]stats.ErrorReport{},
	}
	monitor.read()

	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.web.Routes = web.Monitoring("local", s.web.Config, monitor.health, monitor.collect)
	if Page == nil {
		s.web.Routes = append(s.web.Routes, web.Read("GET /{$}", func(http.ResponseWriter, *http.Request) error {
			return web.WithStatus(http.StatusNotFound, errNoPage)
		}))
	} else {
		routes, loop := Page(monitor, s.web.Config, s.web.Log)
		s.web.Routes = append(s.web.Routes, routes...)
		s.goroutines.Go(func() { loop(ctx) })
	}
	s.goroutines.Go(func() { monitor.run(ctx) })
	s.goroutines.Go(func() { l.engine.WatchCalls(ctx) })
	s.goroutines.Go(func() {
		if err := s.web.Serve(ctx, s.listener); err != nil {
			l.giveUp(fmt.Errorf("serving --gale-http: %w", err))
		}
	})
	fmt.Fprintf(os.Stderr, "Serving %s at %s://%s\n", l.name, network.Scheme(s.web.Config), network.Address(monitor.host, monitor.port))
}

// close may be called on nil.
func (s *localServer) close() {
	if s == nil {
		return
	}
	s.cancel()
	s.goroutines.Wait()
	_ = s.listener.Close() // the server may have closed it already
}

// counter returns what the engine is to tell of each error, or nil if s is.
func (s *localServer) counter() func(component, text string, isCrash bool) {
	if s == nil {
		return nil
	}
	return s.counts.count
}
