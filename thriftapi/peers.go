package thriftapi

import (
	"net"
	"sync"
	"time"
)

// peers is the table of open connections. One is busy from when its request is whole until it has been answered.
type peers struct {
	limit int

	mu       sync.Mutex
	stopping bool
	// waitingSince is zero for a busy connection.
	waitingSince map[net.Conn]time.Time
}

// admit adds conn. In a full table it replaces the connection that has kept us waiting longest, so that idle and
// slow peers cannot lock others out. It fails only if all are busy.
func (p *peers) admit(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waitingSince) >= p.limit {
		var oldest net.Conn
		for other, since := range p.waitingSince {
			if !since.IsZero() && (oldest == nil || since.Before(p.waitingSince[oldest])) {
				oldest = other
			}
		}
		if oldest == nil {
			return false
		}
		p.dropLocked(oldest)
	}
	p.waitingSince[conn] = time.Now()
	return true
}

// markBusy and markWaiting report whether conn is still to be served.
func (p *peers) markBusy(conn net.Conn) bool    { return p.mark(conn, time.Time{}) }
func (p *peers) markWaiting(conn net.Conn) bool { return p.mark(conn, time.Now()) }

func (p *peers) mark(conn net.Conn, since time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, open := p.waitingSince[conn]; !open || p.stopping {
		return false
	}
	p.waitingSince[conn] = since
	return true
}

func (p *peers) drop(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropLocked(conn)
}

func (p *peers) dropLocked(conn net.Conn) {
	delete(p.waitingSince, conn)
	_ = conn.Close()
}

// stop closes the waiting connections, and the busy ones too if asked. No further call begins.
func (p *peers) stop(busyToo bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopping = true
	for conn, since := range p.waitingSince {
		if busyToo || !since.IsZero() {
			p.dropLocked(conn)
		}
	}
}
