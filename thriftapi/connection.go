package thriftapi

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// A connection carries one call at a time to one nimbus. A call dials if it is not open.
type connection struct {
	address string
	conf    config.Config
	socket  net.Conn
	nimbus  *wire.NimbusClient
}

// A request is one call of the generated client.
type request = func(context.Context, *wire.NimbusClient) error

func (c *connection) open(ctx context.Context) error {
	if c.socket != nil {
		return nil
	}
	socket, err := network.Secure(c.conf, network.Dial)(ctx, c.address)
	if err != nil {
		return err
	}
	transport := thrift.NewTFramedTransportConf(thrift.NewStreamTransportRW(socket), thriftLimits())
	protocol := newProtocol(transport)
	c.socket, c.nimbus = socket, wire.NewNimbusClient(thrift.NewTStandardClient(protocol, protocol))
	return nil
}

func (c *connection) close() {
	if c.socket != nil {
		_ = c.socket.Close()
		c.socket = nil
	}
}

// call is [connection.exchange] within the configured timeout, with errors for the user.
func (c *connection) call(ctx context.Context, call request) error {
	timeout := config.ClientTimeout.Get(c.conf)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %s (%s)", timeout, config.ClientTimeout.Name))
	defer cancel()
	err := c.exchange(ctx, call)
	if _, answered := errors.AsType[*answer](err); err != nil && !answered {
		return fmt.Errorf("calling nimbus at %s: %w", c.address, err)
	}
	return err
}

// exchange makes a call, and closes the socket to cut it short when ctx ends: the library does not watch ctx.
// An error from nimbus itself is an [*answer].
func (c *connection) exchange(ctx context.Context, call request) error {
	err := c.open(ctx)
	if err == nil {
		socket := c.socket
		spare := context.AfterFunc(ctx, func() { _ = socket.Close() })
		err = call(context.WithoutCancel(ctx), c.nimbus)
		if !spare() {
			c.close()
		}
	}
	if err == nil {
		return nil
	}
	if answer := answerIn(err); answer != nil {
		return answer
	}
	c.close()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
