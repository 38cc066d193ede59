package drpcapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

// A frozen server keeps its connections open, and a call may rightly take minutes, so a call's own connection shows
// nothing. While calls wait, the client therefore asks the server for a sign of life on another.

const (
	// probeInterval is how long a call waits before its server is probed, and the pause between two probes.
	probeInterval = 2 * time.Second
	// maxSilence is how long a server has to answer a probe.
	maxSilence = 10 * time.Second
	// probeMethod is one that no server has, so the answer comes at once and counts as no call.
	probeMethod = "probe"
)

// watch ends the calls at s if it falls silent, and has it avoided until it answers again. It returns when c is closed.
func (c *Client) watch(s *server) {
	ticks := time.NewTicker(probeInterval)
	defer ticks.Stop()
	for {
		select {
		case <-c.life.Done():
			return
		case <-ticks.C:
		}
		if c.isInDoubt(s) {
			c.setSilent(s, isTimeout(c.probe(s.address)))
		}
	}
}

func (c *Client) isInDoubt(s *server) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, since := range s.busy {
		if time.Since(since) >= probeInterval {
			return true
		}
	}
	return s.isSilent
}

func (c *Client) setSilent(s *server, isSilent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.isSilent = isSilent
	if !isSilent {
		return
	}
	for conn := range s.busy {
		conn.end(fmt.Errorf("it has given no sign of life for %v", maxSilence))
	}
}

// probe returns nil if the server at address answers anything.
func (c *Client) probe(address string) error {
	ctx, cancel := context.WithTimeout(c.life, maxSilence)
	defer cancel()
	socket, err := c.dial(ctx, address)
	if err != nil {
		return err
	}
	var closing sync.WaitGroup
	defer closing.Wait()
	defer cancel()
	closing.Go(func() {
		<-ctx.Done()
		_ = socket.Close()
	})
	request := newFrame()
	protocol := request.protocol()
	_ = protocol.WriteMessageBegin(ctx, probeMethod, thrift.CALL, 1) // writes to memory cannot fail
	_ = protocol.WriteFieldStop(ctx)
	err = request.send(socket)
	if err == nil {
		_, err = readFrame(socket, envelopeBytes)
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// isTimeout is false for a refusal or a hang-up, which a server that is stopping or full gives while its calls go on.
func isTimeout(err error) bool {
	failure, isNetworks := errors.AsType[net.Error](err)
	return isNetworks && failure.Timeout()
}
