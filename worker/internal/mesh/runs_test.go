package mesh

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/zkstate"
)

// A callee is the links of the worker with task 2, which a test dials as one worker or another.
type callee struct {
	*testing.T
	*Runs
}

func workerWith(task int, generation int64) zkstate.Worker {
	return zkstate.Worker{Host: "127.0.0.1", Generation: generation, Executors: []graph.Range{{First: task, Last: task}}}
}

func startCallee(t *testing.T) callee {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	self := workerWith(2, 1)
	self.Port = network.PortOf(listener)
	runs := NewRuns(Setup{Self: self, Secret: []byte("secret"), Dial: network.Dial, Log: testenv.Logger(t)})
	hold := func(ctx context.Context, conn net.Conn) {
		<-ctx.Done()
		_ = conn.Close()
	}
	var accepting sync.WaitGroup
	accepting.Go(func() { runs.Accept(t.Context(), listener, hold, hold) })
	t.Cleanup(accepting.Wait)
	return callee{t, runs}
}

func (c callee) call(from zkstate.Worker, run int64) (net.Conn, error) {
	caller := c.setup
	caller.Self = from
	conn, err := caller.call(c.Context(), newPeer(c.setup.Self), run)
	if err == nil {
		c.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func (c callee) refuses(what string, from zkstate.Worker, run int64) {
	c.Helper()
	if _, err := c.call(from, run); !errors.Is(err, handshake.ErrRefused) {
		c.Errorf("%s got %v", what, err)
	}
}

func TestARunTakesOneLinkFromEachOfItsWorkers(t *testing.T) {
	c, peer := startCallee(t), workerWith(1, 2)
	c.refuses("a link before the run", peer, 7)
	broken := make(chan error, 1)
	run := c.Open(7, []zkstate.Worker{peer, c.setup.Self}, nil, func(err error) { broken <- err })
	defer run.Close()
	c.refuses("an earlier run", peer, 6)
	c.refuses("a tracked worker", peer, 0)
	c.refuses("a replaced worker", workerWith(1, 1), 7)

	conn, err := c.call(peer, 7)
	testenv.Must(t, err)
	testenv.Must(t, conn.Close())
	<-broken
	c.refuses("a second link", peer, 7)
}

func TestOnlyTheAssignedCoordinatorIsHeard(t *testing.T) {
	c, former, next := startCallee(t), workerWith(1, 1), workerWith(1, 2)
	c.Follow([]zkstate.Worker{former, c.setup.Self, workerWith(3, 1)})
	c.refuses("a worker without task 1", workerWith(3, 1), handshake.Control)
	conn, err := c.call(former, handshake.Control)
	testenv.Must(t, err)

	c.Follow([]zkstate.Worker{next, c.setup.Self})
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the zombie's link gave %v", err)
	}
	c.refuses("a zombie", former, handshake.Control)
	_, err = c.call(next, handshake.Control)
	testenv.Must(t, err)
}
