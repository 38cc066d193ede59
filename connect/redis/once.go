package redis

import (
	"context"
	"errors"
	"net"

	goredis "github.com/redis/go-redis/v9"
)

// newClusterClient returns a client that follows redirections, but does not repeat a single command that a node may have
// run. go-redis has one option for both, so the errors that it would retry are hidden from it.
func newClusterClient(options *goredis.UniversalOptions) *goredis.ClusterClient {
	cluster := goredis.NewClusterClient(options.Cluster())
	// Without this, a command for the whole database, such as DBSIZE or KEYS, would answer for one node.
	cluster.SetCommandInfoResolver(goredis.NewCommandMetadataResolver())
	cluster.OnNewNode(func(node *goredis.Client) { node.AddHook(doubtHider{}) })
	return cluster
}

// An unrepeatable command is never sent twice in a pipeline. Outside one, go-redis needs the command's own type to
// gather the replies of several nodes.
type unrepeatable struct{ goredis.Cmder }

func (unrepeatable) NoRetry() bool { return true }

// A doubtError leaves it open whether a command was run. It does not unwrap, so that go-redis sees no reason to retry.
type doubtError struct{ cause error }

func (e doubtError) Error() string { return e.cause.Error() }

func hideDoubt(err error) error {
	failed, isNetwork := errors.AsType[*net.OpError](err)
	neverSent := errors.Is(err, goredis.ErrClosed) || isNetwork && failed.Op == "dial"
	if err == nil || isReply(err) || neverSent {
		return err
	}
	return doubtError{err}
}

type doubtHider struct{}

func (doubtHider) DialHook(next goredis.DialHook) goredis.DialHook { return next }

func (doubtHider) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook {
	return func(ctx context.Context, command goredis.Cmder) error { return hideDoubt(next(ctx, command)) }
}

// ProcessPipelineHook is for a single command whose slot is being moved, which is sent in a pipeline after ASKING.
func (doubtHider) ProcessPipelineHook(next goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return func(ctx context.Context, commands []goredis.Cmder) error { return hideDoubt(next(ctx, commands)) }
}
