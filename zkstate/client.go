// Package zkstate is the cluster's state in ZooKeeper, typed. It is the only importer of the ZooKeeper library.
//
// A [Client] outlives connections and sessions. Its Watch and Register methods carry on through any outage, and
// report only what they have read: being cut off never looks like absence. Its other methods wait for a connection
// for at most one session timeout, and then fail with [ErrUnavailable].
//
// Records that a client returns may be shared with its cache, so callers must not modify their slices and maps.
package zkstate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

var (
	// ErrUnavailable means that ZooKeeper did not answer. A write that fails with it may have been applied.
	ErrUnavailable = errors.New("no connection to ZooKeeper")
	// ErrGone means that the topology has been removed.
	ErrGone = errors.New("the topology has been removed")
	// ErrSuperseded means that the assignment no longer gives the writer's slot the writer's generation.
	ErrSuperseded = errors.New("a newer assignment has replaced this worker")
	// ErrDeposed means that another nimbus has become the leader, and that nothing was written.
	ErrDeposed = errors.New("this nimbus no longer leads")
	// ErrTooLarge means that ZooKeeper would not take a record, and that it was not sent.
	ErrTooLarge = errors.New("too large for ZooKeeper")
)

// retryPause follows a failure that no change in ZooKeeper is sure to cure.
const retryPause = time.Second

// A Client is one process's way to the cluster state. It is safe for concurrent use.
type Client struct {
	servers []string
	paths   paths
	timeout time.Duration
	log     *slog.Logger
	protection
	// obstacle is why the latest attempt to connect has failed, or nil.
	obstacle atomic.Pointer[error]
	complain rate.Sometimes
	// refusal is why the client has stopped by itself.
	refusal atomic.Pointer[error]
	// hasEntered is set once the client has used the root. It belongs to [Client.keepSessions].
	hasEntered bool

	stop     context.CancelFunc
	stopped  <-chan struct{}
	sessions sync.WaitGroup

	holdings, blobHoldings atomic.Pointer[Holdings]
	progress               atomic.Pointer[Progress]

	mu                      sync.Mutex
	link                    *link
	changed, recordsChanged chan struct{}
}

// Connect returns at once, and keeps connecting in the background until [Client.Close], even after ctx has ended.
// So a daemon can start before ZooKeeper does, and still write as it shuts down.
//
// If the root turns out not to be Gale's, the client stops without having written, and its methods fail with [ErrForeignRoot].
func Connect(ctx context.Context, conf config.Config, log *slog.Logger) (*Client, error) {
	root, err := newPaths(config.ZooKeeperRoot.Get(conf))
	if err != nil {
		return nil, err
	}
	c := &Client{paths: root, timeout: config.ZooKeeperSessionTimeout.Get(conf), log: log}
	if c.protection, err = newProtection(conf); err != nil {
		return nil, err
	}
	if root == "" && c.passwords.current != "" {
		return nil, fmt.Errorf("a password cannot close /, which all of ZooKeeper's clients share: set %s to a path such as /storm", config.ZooKeeperRoot.Name)
	}
	c.complain.Interval = time.Minute
	c.changed, c.recordsChanged = make(chan struct{}), make(chan struct{})
	c.progress.Store(new(Progress))
	c.holdings.Store(&Holdings{Whole: []string{}})
	c.blobHoldings.Store(&Holdings{Whole: []string{}})
	for _, server := range config.ZooKeeperServers.Get(conf) {
		if _, _, err := net.SplitHostPort(server); err != nil {
			server = network.Address(server, config.ZooKeeperPort.Get(conf))
		}
		c.servers = append(c.servers, server)
	}
	if len(c.servers) == 0 {
		return nil, fmt.Errorf("%s is empty: list ZooKeeper's hosts", config.ZooKeeperServers.Name)
	}
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.stopped = ctx.Done()
	c.sessions.Go(func() { c.keepSessions(ctx) })
	return c, nil
}

// Close ends the session, which at once removes this process's registrations.
func (c *Client) Close() {
	c.stop()
	c.sessions.Wait()
}

// Changed returns a channel that closes when the connection comes or goes, or when a record changes that this client
// has read and keeps. Take it before reading.
func (c *Client) Changed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}

// RecordsChanged is [Client.Changed] without the heartbeats, which in a large cluster never stop.
func (c *Client) RecordsChanged() <-chan struct{} {
	_, changed := c.current()
	return changed
}

// current returns the link, which is nil while the client is cut off, and the signal of the next change of a record.
func (c *Client) current() (*link, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == nil || c.link.alive.Err() != nil {
		return nil, c.recordsChanged
	}
	return c.link, c.recordsChanged
}

func (c *Client) setLink(l *link) {
	c.mu.Lock()
	c.link = l
	c.mu.Unlock()
	c.announceChange("")
}

// announceChange is told which znode has changed, or "" for anything else.
func (c *Client) announceChange(at string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.changed = make(chan struct{})
	if !strings.HasPrefix(at, string(c.paths)+"/"+workerbeatsDir+"/") {
		close(c.recordsChanged)
		c.recordsChanged = make(chan struct{})
	}
}

// awaitLink waits out an outage of up to one session timeout.
func (c *Client) awaitLink(ctx context.Context) (*link, error) {
	patience := time.After(c.timeout)
	for {
		l, changed := c.current()
		if l != nil {
			return l, nil
		}
		select {
		case <-changed:
			continue
		case <-patience:
		case <-c.stopped:
		case <-ctx.Done():
		}
		if err := c.refused(); err != nil {
			return nil, err
		}
		return nil, errors.Join(fmt.Errorf("%w at %s: check that it runs, and %s", ErrUnavailable,
			strings.Join(c.servers, ", "), config.ZooKeeperServers.Name), canceled(ctx))
	}
}

// canceled returns ctx's error unless that is a deadline, which ErrUnavailable describes better.
func canceled(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return nil
}

// follow runs step whenever there is a link and something may have changed, until ctx ends or the client is closed.
func (c *Client) follow(ctx context.Context, step func(*link) error) {
	for ctx.Err() == nil {
		l, wake := c.current()
		var retry <-chan time.Time
		if l != nil {
			if err := step(l); err != nil {
				if ctx.Err() == nil && !errors.Is(err, ErrUnavailable) {
					c.log.Warn("ZooKeeper refused a request; will try again", "error", err)
				}
				wake, retry = l.alive.Done(), time.After(retryPause)
			}
		}
		select {
		case <-wake:
		case <-retry:
		case <-ctx.Done():
		case <-c.stopped:
			return
		}
	}
}

// Health returns nil while the client can use ZooKeeper, and otherwise why not. It does not wait.
func (c *Client) Health() error {
	if l, _ := c.current(); l != nil {
		return nil
	}
	if err := c.refused(); err != nil {
		return err
	}
	err := fmt.Errorf("waiting for ZooKeeper at %s", strings.Join(c.servers, ", "))
	if obstacle := c.obstacle.Load(); obstacle != nil {
		return fmt.Errorf("%w: %w", err, *obstacle)
	}
	return err
}

// obstructed notes why there is no connection, and says so now and then.
func (c *Client) obstructed(err error) {
	c.obstacle.Store(&err)
	c.complain.Do(func() { c.log.Warn("waiting for ZooKeeper", "servers", c.servers, "reason", err) })
}
