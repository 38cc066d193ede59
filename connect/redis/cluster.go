package redis

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	goredis "github.com/redis/go-redis/v9"
)

// A router is a hook that lets a plain client serve a Redis Cluster, so that a program is the same for either.
// It asks once what the address is, and if that is a cluster hands the commands to a cluster client.
type router struct {
	options *goredis.UniversalOptions
	// route is nil until a server has answered.
	route atomic.Pointer[route]
}

type route struct {
	// cluster is nil for a single server.
	cluster *goredis.ClusterClient
}

// connectionCommands concern the connection that they are sent on. The plain client still sets up its own, for Pub/Sub.
var connectionCommands = []string{"hello", "auth", "select", "client", "readonly"}

var errWatch = errors.New("this client cannot WATCH in a Redis Cluster: use a script")

func (*router) DialHook(next goredis.DialHook) goredis.DialHook { return next }

func (r *router) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook {
	return func(ctx context.Context, command goredis.Cmder) error {
		cluster, err := r.clusterFor(ctx, command)
		if err != nil {
			return err
		}
		if cluster == nil {
			return r.afterPlain(next(ctx, command))
		}
		return afterCluster(ctx, cluster, cluster.Process(ctx, command))
	}
}

func (r *router) ProcessPipelineHook(next goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return func(ctx context.Context, commands []goredis.Cmder) error {
		cluster, err := r.clusterFor(ctx, commands[0])
		if err != nil {
			for _, command := range commands {
				command.SetErr(err)
			}
			return err
		}
		if cluster == nil {
			return r.afterPlain(next(ctx, commands))
		}
		pipeline := cluster.Pipeline()
		if last := len(commands) - 1; commands[0].Name() == "multi" && commands[last].Name() == "exec" {
			pipeline, commands = cluster.TxPipeline(), commands[1:last]
		}
		for _, command := range commands {
			_ = pipeline.Process(ctx, unrepeatable{command}) // this only queues it
		}
		_, err = pipeline.Exec(ctx)
		return afterCluster(ctx, cluster, err)
	}
}

// clusterFor returns nil if the plain client is to send the command.
func (r *router) clusterFor(ctx context.Context, command goredis.Cmder) (*goredis.ClusterClient, error) {
	known := r.route.Load()
	if known != nil && known.cluster == nil || slices.Contains(connectionCommands, command.Name()) {
		return nil, nil
	}
	if known == nil {
		found, err := r.discover(ctx)
		if err != nil {
			return nil, err
		}
		r.route.CompareAndSwap(nil, found)
		return r.clusterFor(ctx, command)
	}
	if command.Name() == "watch" {
		return nil, errWatch
	}
	return known.cluster, nil
}

func (r *router) discover(ctx context.Context) (*route, error) {
	var failures []error
	for _, address := range r.options.Addrs {
		mode, err := r.modeOf(ctx, address)
		switch {
		case mode == "cluster":
			found := &route{newClusterClient(r.options)}
			// go-redis tells no hook that its client has been closed.
			runtime.AddCleanup(found, func(c *goredis.ClusterClient) { _ = c.Close() }, found.cluster)
			return found, nil
		case mode == "sentinel":
			return nil, fmt.Errorf("%s is a sentinel: give the name of its master as Master", address)
		case err == nil && len(r.options.Addrs) > 1:
			return nil, fmt.Errorf("%s is in no cluster, so it must be the only address", address)
		case err == nil || isReply(err) && len(r.options.Addrs) == 1: // proxies, and Redis before 6.2, refuse the question
			return new(route), nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (r *router) modeOf(ctx context.Context, address string) (any, error) {
	options := r.options.Simple()
	options.Addr = address
	probe := goredis.NewClient(options)
	defer probe.Close()
	reply, err := probe.Do(ctx, "hello").Result()
	facts, _ := reply.(map[any]any)
	return facts["mode"], err
}

// afterPlain asks again what the address is, if a server that did not say so turns out to be in a cluster.
func (r *router) afterPlain(err error) error {
	if goredis.HasErrorPrefix(err, "MOVED ") {
		r.route.Store(nil)
	}
	return err
}

// afterCluster has the client look for a failover after a node has not answered, which it would otherwise do on a retry.
func afterCluster(ctx context.Context, cluster *goredis.ClusterClient, err error) error {
	if err != nil && !isReply(err) {
		cluster.ReloadState(ctx)
	}
	if doubt, ok := errors.AsType[doubtError](err); ok {
		return doubt.cause
	}
	return err
}

func isReply(err error) bool {
	_, ok := errors.AsType[goredis.Error](err)
	return ok
}
