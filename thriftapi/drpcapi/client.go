package drpcapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/board"
	"github.com/galestream/gale/internal/calls/link"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

const (
	// maxIdle is how many connections to one server are kept between calls.
	maxIdle = 64
	// avoidance is how long a server that could not be reached is tried only after the others.
	avoidance = 5 * time.Second
	// timeoutAllowance lets a server's own timeout, which says more, come before the client's.
	timeoutAllowance = 5 * time.Second
)

// A Client calls the DRPC servers in turn. It is safe for concurrent use: each call in progress has its own connection.
type Client struct {
	dial    network.Dialer
	timeout time.Duration
	servers []*server
	turn    atomic.Uint64
	// life ends with Close, and readers are the goroutines of the connections and of the servers' watches.
	life    context.Context
	close   context.CancelCauseFunc
	readers sync.WaitGroup
	// mu guards the servers' fields, and keeps a connection from starting while Close waits.
	mu sync.Mutex
}

type server struct {
	address      string
	idle         []*connection
	avoidedUntil time.Time
	// busy says since when each connection has had its call.
	busy map[*connection]time.Time
	// isWatched is set by the first connection, and isSilent while the server answers no probe.
	isWatched, isSilent bool
}

// NewClient makes a client of the servers that conf names. It connects when it is first called.
func NewClient(conf config.Config) *Client {
	c := &Client{dial: network.Secure(conf, network.DialWatched), timeout: config.DRPCTimeout.Get(conf) + timeoutAllowance}
	c.life, c.close = context.WithCancelCause(context.Background())
	for _, host := range config.DRPCServers(conf) {
		c.servers = append(c.servers, &server{address: network.Address(host, config.DRPCPort.Get(conf)), busy: map[*connection]time.Time{}})
	}
	return c
}

// Close cancels the calls in progress, and disconnects.
func (c *Client) Close() error {
	c.mu.Lock()
	c.close(fmt.Errorf("the DRPC client is closed: %w", net.ErrClosed))
	c.mu.Unlock()
	c.readers.Wait()
	return nil
}

// Call returns a function's result. It goes on to another server only while it is sure that no work has begun.
func (c *Client) Call(ctx context.Context, function, args string) (string, error) {
	if len(args) > link.MaxBodyBytes {
		return "", board.TooLarge("arguments have", link.MaxBodyBytes)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, errSilent)
	defer cancel()
	problems := []error{}
	for _, s := range c.inOrder() {
		conn, err := c.connect(ctx, s)
		if ended := errors.Join(context.Cause(ctx), context.Cause(c.life)); ended != nil {
			c.release(s, conn)
			return "", ended
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("cannot reach the DRPC server at %s (is `storm drpc` running there?): %w", s.address, err))
			continue
		}
		result, err := conn.execute(ctx, function, args)
		c.release(s, conn)
		if !errors.Is(err, calls.ErrNotServed) && !errors.Is(err, calls.ErrOverloaded) {
			return result, err
		}
		problems = append(problems, err)
	}
	if len(problems) == 0 {
		return "", errors.New("no DRPC server is known: set drpc.servers")
	}
	return "", errors.Join(problems...)
}

var errSilent = calls.Errorf(calls.TimedOut, "the DRPC server did not answer within %s", config.DRPCTimeout.Name)

// inOrder returns the servers in the order in which one call tries them.
func (c *Client) inOrder() []*server {
	c.mu.Lock()
	defer c.mu.Unlock()
	var preferred, avoided []*server
	first := c.turn.Add(1)
	for i := range c.servers {
		s := c.servers[(first+uint64(i))%uint64(len(c.servers))]
		if s.isSilent || time.Now().Before(s.avoidedUntil) {
			avoided = append(avoided, s)
		} else {
			preferred = append(preferred, s)
		}
	}
	return append(preferred, avoided...)
}

func (c *Client) connect(ctx context.Context, s *server) (*connection, error) {
	if conn := c.takeIdle(s); conn != nil {
		return conn, nil
	}
	socket, err := c.dial(ctx, s.address)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		s.avoidedUntil = time.Now().Add(avoidance)
		return nil, err
	}
	if c.life.Err() != nil {
		return nil, errors.Join(context.Cause(c.life), socket.Close())
	}
	conn := newConnection(c.life, socket, s.address)
	c.readers.Go(conn.read)
	s.busy[conn] = time.Now()
	if !s.isWatched {
		s.isWatched = true
		c.readers.Go(func() { c.watch(s) })
	}
	return conn, nil
}

// takeIdle passes over the connections that the server has closed, as it does when it restarts.
func (c *Client) takeIdle(s *server) *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(s.idle) > 0 {
		conn := s.idle[len(s.idle)-1]
		s.idle = s.idle[:len(s.idle)-1]
		if conn.isOpen() {
			s.busy[conn] = time.Now()
			return conn
		}
	}
	return nil
}

func (c *Client) release(s *server, conn *connection) {
	if conn == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(s.busy, conn)
	if conn.isOpen() && len(s.idle) < maxIdle {
		s.idle = append(s.idle, conn)
	} else {
		conn.end(nil)
	}
}
