package http

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
)

const (
	// recordsPerCall ends a call of Next, though never in the middle of a request.
	recordsPerCall = 256
	// listenInterval is how often a port that is in use is tried again.
	listenInterval = 200 * time.Millisecond
)

// A receipt says which requests a checkpoint covers: those of one server, up to a number.
type receipt struct{ Server, Request int64 }

// receipts has an entry for each task that has taken a request, by its index.
var receipts = state.NewTable[receipt]("http.receipts")

// Source returns a source of the records that clients POST to an endpoint, under any path. A body is one JSON value, or
// several as JSON Lines, each of which encoding/json makes a T. It is taken whole or not at all.
//
// Each worker that has a task of the source opens the port on its machine, and one of those tasks takes its requests.
func Source[T any](endpoint Endpoint) func() stream.Source[T] {
	endpoint = endpoint.withDefaults()
	// A body is decoded again when it is emitted, since operators may change a record, and a rollback needs it as it was.
	check := func(body []byte) (int, error) { return decodeBody(body, func(T) {}) }
	shared := topology.Share(func(context.Context) (*server, error) { return newServer(endpoint, check) }, (*server).close)
	return func() stream.Source[T] { return &source[T]{endpoint: endpoint, shared: shared} }
}

type source[T any] struct {
	topology.BaseSpout
	endpoint Endpoint
	shared   *topology.Shared[*server]

	task *topology.Task
	out  stream.Output[T]
	// server is nil if another task of this worker takes the requests.
	server     *server
	nextListen time.Time
	// emitted is the number of the last request that was emitted, and sealed of the last that checkpoint sealedIn covers.
	emitted, sealed, sealedIn int64
}

var (
	_ topology.CheckpointSpout = (*source[int])(nil)
	_ stream.LiveSource        = (*source[int])(nil)
)

func (*source[T]) TakesLiveRecords() {}

func (*source[T]) Keeps() []topology.State { return []topology.State{receipts} }

func (s *source[T]) Check(topology.Node, map[string]topology.Node) []string {
	return s.endpoint.problems()
}

func (s *source[T]) Open(ctx context.Context, task *topology.Task, out stream.Output[T]) error {
	s.task, s.out = task, out
	shared, err := s.shared.Get(ctx)
	if err != nil {
		return topology.Permanent(err)
	}
	if !shared.chooseReader(task.ID()) {
		return nil
	}
	s.server = shared
	// The restored checkpoint is committed, though a rollback may have kept that news from the last instance.
	restored := receipts.Get(ctx, s.receiptName())
	if restored.Server == shared.id {
		s.emitted = restored.Request
		shared.inbox.confirm(restored.Request)
	}
	return nil
}

func (s *source[T]) receiptName() string { return strconv.Itoa(s.task.Index()) }

func (s *source[T]) Next(ctx context.Context) error {
	if s.server == nil {
		return topology.ErrEnd
	}
	err := s.listenIfDue(ctx)
	if err != nil {
		return err
	}
	before := s.emitted
	for records := 0; records < recordsPerCall; {
		next := s.server.inbox.takeAfter(s.emitted)
		if next == nil {
			break
		}
		count, err := decodeBody(next.body, func(record T) { s.out.Emit(record) })
		if err != nil {
			// Only a rollback undoes the records that came before.
			panic(fmt.Errorf("a body that was good no longer is, so the record's UnmarshalJSON depends on more than its input: %w", err))
		}
		records += count
		s.emitted = next.number
	}
	if s.emitted > before {
		receipts.Set(ctx, s.receiptName(), receipt{Server: s.server.id, Request: s.emitted})
		s.task.WantCheckpoint()
	}
	return nil
}

// listenIfDue opens the port. On a cluster it may be held by a worker that is being replaced, or by another on this machine.
func (s *source[T]) listenIfDue(ctx context.Context) error {
	if s.server.isServing.Load() || time.Now().Before(s.nextListen) {
		return nil
	}
	s.nextListen = time.Now().Add(listenInterval)
	err := s.server.listen(ctx, s.task.Logger())
	switch {
	case err == nil:
		s.task.SetWarning("port", "")
		return nil
	case !errors.Is(err, syscall.EADDRINUSE):
		return topology.Permanent(err)
	case s.task.IsLocal():
		return topology.Permanent(fmt.Errorf("%w: stop the process that has the port, or choose another", err))
	}
	s.task.SetWarning("port", fmt.Sprintf("waits for port %d, which another worker or program on this machine has", s.endpoint.Port))
	return nil
}

func (s *source[T]) BeforeCheckpoint(_ context.Context, checkpoint int64) error {
	s.sealed, s.sealedIn = s.emitted, checkpoint
	return nil
}

func (s *source[T]) AfterCommit(_ context.Context, checkpoint int64) {
	if s.server != nil && checkpoint >= s.sealedIn {
		s.server.inbox.confirm(s.sealed)
	}
}
