package zkstate

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	// leastPatience covers the library's one-second pause between rounds of dialling, however short the session timeout.
	leastPatience = 3 * time.Second
	// rewatchPause lets the library restore its watches after a reconnection. It does so beside our requests, from the
	// last zxid that it has seen, so an earlier reply to us would hide what changed during the outage.
	rewatchPause = 100 * time.Millisecond
)

// A session is one ZooKeeper session. Left alone, the library would start another on the same Conn and run queued
// requests under it, so a Conn is thrown away when its session expires.
type session struct {
	client *Client
	conn   *zk.Conn
	closed <-chan zk.Event
	cache  *cache
	alive  context.Context
	end    context.CancelFunc
	// connected signals that latest has been renewed.
	connected chan struct{}
	// authenticated and rootIsOwn belong to [session.publishLinks].
	authenticated, rootIsOwn bool

	mu sync.Mutex
	// dialled is the newest connection, which may still be in its handshake.
	dialled   *socket
	handshake *time.Timer
	// latest is the newest connection that the server has accepted, and endLatest is called when it breaks.
	latest    *link
	endLatest context.CancelFunc
}

func (c *Client) keepSessions(ctx context.Context) {
	for ctx.Err() == nil {
		s, err := c.openSession(ctx)
		if err != nil {
			c.log.Error("cannot use ZooKeeper", "error", err)
			return
		}
		s.publishLinks()
		c.sessions.Go(s.close) // closing takes a second when cut off
	}
}

func (c *Client) openSession(ctx context.Context) (*session, error) {
	s := &session{client: c, cache: newCache(c.announceChange), connected: make(chan struct{}, 1), endLatest: func() {}}
	s.alive, s.end = context.WithCancel(ctx)
	var err error
	s.conn, s.closed, err = zk.Connect(c.servers, c.timeout, zk.WithHostProvider(new(hostRing)), zk.WithDialer(s.dial),
		zk.WithEventCallback(s.handle), zk.WithLogger(debugLogger{c.log}), zk.WithLogInfo(false))
	return s, err
}

// publishLinks gives the client a link for each connection. It returns when the session expires, and also after a
// session timeout without a connection: only a server announces expiry, and one that lost its data never does.
func (s *session) publishLinks() {
	c := s.client
	defer s.end()
	for resumed := false; ; resumed = true {
		select {
		case <-s.alive.Done():
			return
		case <-time.After(max(c.timeout, leastPatience)):
			c.log.Warn("cannot reach ZooKeeper; still trying", "servers", c.servers)
			return
		case <-s.connected:
		}
		s.mu.Lock()
		l := s.latest
		s.mu.Unlock()
		if resumed || raceDetector {
			time.Sleep(rewatchPause)
		}
		if err := l.enter(); err != nil {
			l.hangUp()
			continue
		}
		if c.obstacle.Swap(nil) != nil {
			c.log.Info("connected to ZooKeeper", "server", s.conn.Server())
		}
		c.setLink(l)
		<-l.alive.Done()
		c.setLink(nil)
		if s.alive.Err() == nil {
			c.log.Warn("lost the connection to ZooKeeper; reconnecting")
		}
	}
}

// handle runs on the library's I/O goroutines, so it must neither block nor call the library.
func (s *session) handle(event zk.Event) {
	if event.Type != zk.EventSession {
		s.cache.watchFired(event)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch event.State {
	case zk.StateHasSession:
		s.handshake.Stop()
		if resumed := s.latest != nil; resumed {
			s.dialled.holdReplies(s.alive)
		}
		s.latest = &link{session: s, socket: s.dialled, paths: s.client.paths}
		s.latest.alive, s.endLatest = context.WithCancel(s.alive)
		select {
		case s.connected <- struct{}{}:
		default:
		}
	case zk.StateDisconnected:
		s.endLatest()
	case zk.StateExpired:
		s.client.log.Warn("the ZooKeeper session has expired; starting another")
		s.end()
	default:
	}
}

// dial gives each server its share of the session timeout to answer. The library would wait for a silent one until
// long after the session had expired.
func (s *session) dial(_, address string, _ time.Duration) (net.Conn, error) {
	share := max(s.client.timeout/time.Duration(2*len(s.client.servers)), time.Second)
	ctx, cancel := context.WithTimeout(s.alive, share)
	defer cancel()
	conn, err := s.client.dial(ctx, address)
	if err != nil {
		if s.alive.Err() == nil {
			s.client.obstructed(err)
		}
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropDialled()
	s.dialled = &socket{Conn: conn}
	s.handshake = time.AfterFunc(share, func() {
		s.client.obstructed(fmt.Errorf("%s took the connection, but gave no session within %s: see its log and its leader's", address, share))
		_ = conn.Close()
	})
	return s.dialled, nil
}

// dropDialled closes the newest connection, if there is one. The caller holds mu.
func (s *session) dropDialled() {
	if s.dialled != nil {
		s.handshake.Stop()
		_ = s.dialled.Close()
	}
}

func (s *session) close() {
	s.conn.Close()
	s.mu.Lock()
	s.dropDialled()
	s.mu.Unlock()
	// The library's loop can deadlock after a failed write, so the wait for its end is bounded.
	patience := time.After(leastPatience)
	for running := true; running; {
		select {
		case _, running = <-s.closed:
		case <-patience:
			return
		}
	}
}

// A hostRing offers the servers in turn, unresolved: each dial then looks the name up afresh, and one bad name is harmless.
type hostRing struct {
	servers        []string
	next, failures int
}

func (h *hostRing) Init(servers []string) error {
	h.servers = servers
	return nil
}

func (h *hostRing) Len() int { return len(h.servers) }

func (h *hostRing) Next() (server string, pauseFirst bool) {
	server, pauseFirst = h.servers[h.next], h.failures > 0 && h.failures%len(h.servers) == 0
	h.next = (h.next + 1) % len(h.servers)
	h.failures++
	return server, pauseFirst
}

func (h *hostRing) Connected() { h.failures = 0 }

type debugLogger struct{ log *slog.Logger }

func (d debugLogger) Printf(format string, args ...any) {
	d.log.Debug("ZooKeeper library", "message", fmt.Sprintf(format, args...))
}
