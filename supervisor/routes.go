package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/web"
)

// An assignedWorker is what it takes to reach a worker of this node.
type assignedWorker struct {
	topologyID string
	port       int
	identity   handshake.Identity
	secret     []byte
}

func (s *supervisor) routes() []web.Route {
	const worker = "GET /api/gale/workers/{topology}/{port}"
	routes := append(web.Monitoring("supervisor", s.conf, s.health, s.collect), s.keeper.Routes()...)
	return append(routes,
		web.Read("GET /api/gale/logs", web.JSON(func(r *http.Request) ([]nodeapi.Log, error) { return s.logs.List(r.FormValue("topology")) })),
		web.Read("GET /api/v1/log", s.serveLog),
		web.Admin(worker+nodeapi.TapPath, s.passOn(nodeapi.TapPath)),
		web.Admin(worker+nodeapi.ValuesPath, s.passOn(nodeapi.ValuesPath)),
		web.Admin(worker+nodeapi.ProfilePath, s.passOn(nodeapi.ProfilePath)))
}

func (s *supervisor) serveLog(w http.ResponseWriter, r *http.Request) error {
	lines, err := strconv.Atoi(r.FormValue("lines"))
	if err != nil {
		lines = 1000
	}
	log, err := s.logs.Open(r.FormValue("file"), lines)
	if errors.Is(err, fs.ErrNotExist) {
		return web.WithStatus(http.StatusNotFound, s.explainAbsentLog(r.FormValue("file"), err))
	} else if err != nil {
		return err
	}
	defer log.Close()
	return log.Copy(r.Context(), web.Stream(w), r.FormValue("follow") == "true")
}

// errUnassigned also answers for a worker that nimbus has only just assigned.
var errUnassigned = errors.New("this supervisor has not heard, or not yet, that the worker is assigned to it")

// explainAbsentLog says what holds up the worker, if file is the log of an assigned one.
func (s *supervisor) explainAbsentLog(file string, absence error) error {
	for port, worker := range s.workers() {
		if file == (nodeapi.Log{TopologyID: worker.topologyID, Port: port}).File() {
			return errors.New(cmp.Or(s.slots[port].Holdup(), "the log was deleted, and the worker has yet to start another"))
		}
	}
	return fmt.Errorf("this supervisor has no such log: %w", absence)
}

func (s *supervisor) passOn(path string) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		port, _ := strconv.Atoi(r.PathValue("port"))
		worker := s.workers()[port]
		if worker.topologyID != r.PathValue("topology") {
			return web.WithStatus(http.StatusNotFound, errUnassigned)
		}
		body, err := s.ask(r.Context(), worker, path, r.URL.Query())
		if err != nil {
			return web.WithStatus(http.StatusBadGateway, err)
		}
		defer body.Close()
		_, err = io.Copy(web.Stream(w), body)
		return err
	}
}

// ask calls a worker on its slot's port.
func (s *supervisor) ask(ctx context.Context, w assignedWorker, path string, query url.Values) (io.ReadCloser, error) {
	// The certificate has the advertised name, but behind NAT only the bound address leads here.
	dial := network.Secure(s.conf, func(ctx context.Context, _ string) (net.Conn, error) {
		return network.Dial(ctx, network.Address(network.BindHost(s.conf), w.port))
	})
	return nodeapi.Get(ctx, func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(s.slots[w.port].Holdup(), "it does not answer"), err)
		}
		if err := handshake.Introduce(ctx, conn, w.secret, handshake.Caller{IsSupervisor: true, To: w.identity}); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return conn, nil
	}, network.Address(s.self.Host, w.port), path, query)
}

// workers returns the assigned ones by port, or nil until ZooKeeper has been read.
func (s *supervisor) workers() map[int]assignedWorker {
	workers, _ := s.assigned.Load().(map[int]assignedWorker)
	return workers
}

// runsTopology reports whether a topology of that name may have a worker here. Until ZooKeeper has been read, any may.
func (s *supervisor) runsTopology(name string) bool {
	workers := s.workers()
	for _, worker := range workers {
		if nodeapi.NameOf(worker.topologyID) == name {
			return true
		}
	}
	return workers == nil
}

func (s *supervisor) cleanLogs(ctx context.Context) {
	isLive := func(topologyID string, port int) bool {
		workers := s.workers()
		return workers == nil || workers[port].topologyID == topologyID
	}
	for ticks := time.Tick(config.LogCleanupInterval.Get(s.conf)); ; {
		if err := s.logs.Clean(config.LogAge.Get(s.conf), int64(config.AllLogsMB.Get(s.conf)*(1<<20)), isLive); err != nil {
			s.log.Warn("cannot remove some old logs", "error", err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
