package drpc

import (
	"context"
	"errors"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/thriftapi/drpcapi"
	"github.com/galestream/gale/topology"
)

// Why a call failed, for [errors.Is]. The error's own text says more, and after ErrFailed it has the bolt's.
var (
	// ErrFailed says that a bolt failed the request, that its worker was lost, or that it or its result was too large.
	ErrFailed = calls.ErrFailed
	// ErrTimeout says that no result came within the topology's message timeout, or the server's own.
	ErrTimeout = calls.ErrTimedOut
	// ErrNotServed says that no active topology serves the function. Nothing has run.
	ErrNotServed = calls.ErrNotServed
	// ErrOverloaded says that the server has all the calls that it takes, that the function's workers are down, or that a
	// state cannot be queried just now. Nothing has run.
	ErrOverloaded = calls.ErrOverloaded
	// ErrShuttingDown says that the server stopped during the call.
	ErrShuttingDown = calls.ErrShuttingDown
)

// A Client calls the functions that topologies serve. It is safe for concurrent use, and keeps its connections.
type Client struct{ client *drpcapi.Client }

// NewClient makes a client, which must be closed. It finds the servers by drpc.servers and drpc.port, and its certificate
// by gale.tls.dir: in conf, or else in storm.yaml. It connects when it is first called, and again after a server's restart.
func NewClient(conf topology.Config) (*Client, error) {
	loaded, err := config.Load(config.Client, "", nil)
	if err != nil {
		return nil, err
	}
	merged, err := config.Normalize(config.Overlay(loaded.File, config.Config(conf)))
	if err != nil {
		return nil, err
	}
	return &Client{drpcapi.NewClient(merged)}, nil
}

// Call returns the function's result for args. If ctx ends first, the call is cancelled.
//
// Calls take turns among the servers, and pass over one that is down, overloaded or does not have the function. A call
// that may have begun is never repeated.
func (c *Client) Call(ctx context.Context, function, args string) (string, error) {
	return c.client.Call(ctx, function, args)
}

// Close cancels the calls in progress, and disconnects.
func (c *Client) Close() error { return c.client.Close() }

var workerClient = topology.Share(func(ctx context.Context) (*drpcapi.Client, error) {
	around := program.TaskFrom(ctx).Surroundings()
	return drpcapi.NewClient(config.WithDRPCServers(around.Node, around.Layout.ComponentOf(around.ID).Config)), nil
}, (*drpcapi.Client).Close)

// Call is [Client.Call] for a component, with the context that its method was given. It reaches the functions of the
// cluster that runs the component, be that a real one, a local one or a test.
func Call(ctx context.Context, function, args string) (string, error) {
	task := program.TaskFrom(ctx)
	if task == nil {
		return "", errors.New("drpc.Call needs the context that a component's method was given; elsewhere, use drpc.NewClient")
	}
	if local := task.Surroundings().LocalCalls; local != nil {
		return local.Call(ctx, function, args)
	}
	client, err := workerClient.Get(ctx)
	if err != nil {
		return "", err
	}
	return client.Call(ctx, function, args)
}
