package drpcapi

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/galestream/gale/thriftapi/drpcapi/internal/wire"
)

// A connection carries one call at a time. It is read all the time, so that its end is noticed while it is idle.
type connection struct {
	socket  net.Conn
	address string
	replies chan *frame
	// life ends, with the cause, when the connection does.
	life context.Context
	end  context.CancelCauseFunc
}

func newConnection(ctx context.Context, socket net.Conn, address string) *connection {
	c := &connection{socket: socket, address: address, replies: make(chan *frame)}
	c.life, c.end = context.WithCancelCause(ctx)
	return c
}

func (c *connection) isOpen() bool { return c.life.Err() == nil }

// read returns once the connection has ended, and its socket is closed.
func (c *connection) read() {
	defer c.socket.Close()
	defer context.AfterFunc(c.life, func() { _ = c.socket.Close() })()
	reader := bufio.NewReader(c.socket)
	for c.isOpen() {
		reply, err := readFrame(reader, maxFrameBytes)
		if err != nil {
			c.end(err)
			return
		}
		select {
		case c.replies <- reply:
		case <-c.life.Done():
		}
	}
}

// execute hangs up if ctx ends, which cancels the call. After any error but the server's own answer, the connection has
// ended, so no later call can read this one's reply.
func (c *connection) execute(ctx context.Context, function, args string) (string, error) {
	spare := context.AfterFunc(ctx, func() { c.end(context.Cause(ctx)) })
	result, err := c.exchange(ctx, function, args)
	if !spare() || err != nil {
		c.end(err)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return "", fmt.Errorf("the call to the DRPC server at %s broke off, and may or may not have run: %w", c.address, err)
	case result.Failure != nil:
		return "", decodeFailure(result.Failure)
	case result.Denied != nil:
		return "", errors.New("not authorized: " + result.Denied.Msg)
	case result.Success == nil:
		return "", fmt.Errorf("the DRPC server at %s sent neither a result nor an error", c.address)
	}
	return *result.Success, nil
}

func (c *connection) exchange(ctx context.Context, function, args string) (*wire.DistributedRPCExecuteResult, error) {
	const method, sequence = "execute", 1
	var client thrift.TStandardClient
	request := newFrame()
	arguments := &wire.DistributedRPCExecuteArgs{FunctionName: function, FuncArgs_: args}
	if err := client.Send(ctx, request.protocol(), sequence, method, arguments); err != nil {
		return nil, err
	}
	if err := request.send(c.socket); err != nil {
		return nil, cmp.Or(context.Cause(c.life), err)
	}
	select {
	case reply := <-c.replies:
		result := new(wire.DistributedRPCExecuteResult)
		return result, client.Recv(ctx, reply.protocol(), sequence, method, result)
	case <-c.life.Done():
		return nil, context.Cause(c.life)
	}
}
