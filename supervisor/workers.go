package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"

	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/nodeapi"
)

// An assignedWorker is what it takes to reach a worker of this node.
type assignedWorker struct {
	topologyID string
	port       int
	identity   handshake.Identity
	secret     []byte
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

// hasWorkers reports whether any is assigned here. Until ZooKeeper has been read, one may be.
func (s *supervisor) hasWorkers() bool {
	workers := s.workers()
	return workers == nil || len(workers) > 0
}
