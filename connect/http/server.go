package http

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/galestream/gale/connect"
)

const (
	// spareConnections may be open beyond those of the requests that are held.
	spareConnections = 1024
	maxHeaderBytes   = 16 << 10
	idleTimeout      = time.Minute
	// shutdownTimeout is how long the last answers have to reach their clients.
	shutdownTimeout = 2 * time.Second
)

// A server is one worker's side of an endpoint. It outlives rollbacks, and so do its clients' connections.
type server struct {
	// id tells the numbers of this server's requests from those of any other.
	id       int64
	endpoint Endpoint
	tls      *tls.Config
	inbox    *inbox
	// reader is the id of the one task that takes the requests, or 0 until one has asked to.
	reader atomic.Int64

	http     *http.Server
	stopping chan struct{}
	// isServing is true from when the port is opened until accepting on it fails.
	isServing atomic.Bool
	serving   sync.WaitGroup
}

func newServer(endpoint Endpoint, check func(body []byte) (int, error)) (*server, error) {
	token, err := endpoint.Token.Reveal()
	if err != nil {
		return nil, err
	}
	if endpoint.Token != "" && token == "" {
		return nil, fmt.Errorf("the endpoint's token, %s, is empty", endpoint.Token)
	}
	settings, err := endpoint.tlsSettings()
	if err != nil {
		return nil, err
	}
	s := &server{id: rand.Int64(), endpoint: endpoint, tls: settings, inbox: &inbox{limit: endpoint.MaxRequests}, stopping: make(chan struct{})}
	s.http = &http.Server{
		Handler:        &handler{endpoint: endpoint, token: token, inbox: s.inbox, check: check, stopping: s.stopping},
		ReadTimeout:    endpoint.Timeout,
		WriteTimeout:   3 * endpoint.Timeout, // it runs from the header on: through the body, the wait and the answer
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
	}
	return s, nil
}

// chooseReader reports whether the task is the one that takes the requests. The first to ask is, for good.
func (s *server) chooseReader(task int) bool {
	s.reader.CompareAndSwap(0, int64(task))
	return s.reader.Load() == int64(task)
}

// listen opens the port, and serves it.
func (s *server) listen(ctx context.Context, log *slog.Logger) error {
	listener, err := connect.Listen(ctx, s.endpoint.Host, s.endpoint.Port, s.tls)
	if err != nil {
		return err
	}
	log.Info("taking records by HTTP", "address", listener.Addr().String(), "tls", s.tls != nil)
	s.isServing.Store(true)
	s.serving.Go(func() {
		err := s.http.Serve(netutil.LimitListener(listener, s.endpoint.MaxRequests+spareConnections))
		if !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP source's port failed, and will be opened again", "error", err)
		}
		s.isServing.Store(false)
	})
	return nil
}

// close answers the requests that still wait, and frees the port.
func (s *server) close() error {
	close(s.stopping)
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	err := s.http.Shutdown(ctx)
	if err != nil {
		err = s.http.Close()
	}
	s.serving.Wait()
	return err
}
