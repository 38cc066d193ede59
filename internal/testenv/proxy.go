package testenv

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/galestream/gale/internal/network"
)

// A Proxy forwards loopback TCP connections, and breaks them on demand.
type Proxy struct {
	// Port is where it listens, on 127.0.0.1.
	Port int

	target string
	stop   context.CancelFunc
	owned  sync.WaitGroup

	mu       sync.Mutex
	current  context.Context // ends when the connections that are open now are cut
	cut      context.CancelFunc
	thawed   chan struct{} // nil unless frozen
	refusing bool
}

// StartProxy runs a proxy to the address target until t ends.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	proxy, err := NewProxy(FreePort(t), target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	return proxy
}

// NewProxy runs a proxy from port to the address target until it is closed.
func NewProxy(port int, target string) (*Proxy, error) {
	listener, err := network.Listen(context.Background(), nil, port)
	if err != nil {
		return nil, err
	}
	p := &Proxy{Port: port, target: target}
	p.current, p.cut = context.WithCancel(context.Background())
	accepting := make(chan struct{})
	p.stop = func() {
		_ = listener.Close()
		<-accepting
	}
	go func() {
		defer close(accepting)
		p.accept(listener)
	}()
	return p, nil
}

// Address is where it listens.
func (p *Proxy) Address() string { return network.Address("127.0.0.1", p.Port) }

// Cut closes the open connections. New ones are still forwarded.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.current, p.cut = context.WithCancel(context.Background())
}

// Refuse closes the open connections, and every new one until [Proxy.Restore], as if the target had crashed.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	p.refusing = true
	p.mu.Unlock()
	p.Cut()
}

// Freeze holds back all bytes and closes until [Proxy.Restore], as a partition does. Nothing is lost.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed == nil {
		p.thawed = make(chan struct{})
	}
}

// Restore undoes [Proxy.Freeze] and [Proxy.Refuse].
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = false
	if p.thawed != nil {
		close(p.thawed)
		p.thawed = nil
	}
}

// Close stops the proxy and waits for its goroutines.
func (p *Proxy) Close() {
	p.stop()
	p.Cut()
	p.owned.Wait()
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		ctx, refusing := p.current, p.refusing
		p.mu.Unlock()
		if refusing {
			_ = client.Close()
			continue
		}
		p.owned.Go(func() { p.join(ctx, client) })
	}
}

// join connects client to the target until either closes or ctx ends.
func (p *Proxy) join(ctx context.Context, client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := network.Dial(ctx, p.target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	p.owned.Go(func() { p.forward(ctx, client, server); hangUp() })
	p.owned.Go(func() { p.forward(ctx, server, client); hangUp() })
	<-ctx.Done()
}

func (p *Proxy) forward(ctx context.Context, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		if !p.awaitThaw(ctx) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// awaitThaw reports whether the connection is still wanted.
func (p *Proxy) awaitThaw(ctx context.Context) bool {
	p.mu.Lock()
	thawed := p.thawed
	p.mu.Unlock()
	if thawed != nil {
		select {
		case <-thawed:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
