// Package devserver is a small server of ZooKeeper's wire protocol, so that a cluster on one machine needs no JVM.
//
// It has sessions, ephemeral and sequential nodes, one-shot watches, multi, and world and digest ACLs. It keeps
// everything in memory and serves only loopback. Container and TTL nodes, persistent watches, reconfiguration and the
// four-letter commands are not implemented.
package devserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/network"
)

const (
	maxConnections = 4096
	expiryInterval = shortestTimeout / 2
)

// Serve answers clients on listener, which must be on a loopback address, and closes it. When ctx ends it closes every
// connection, forgets all data and returns nil.
func Serve(ctx context.Context, listener net.Listener, log *slog.Logger) error {
	if host, _, _ := net.SplitHostPort(listener.Addr().String()); !network.IsLoopback(host) {
		_ = listener.Close()
		return fmt.Errorf("the development ZooKeeper serves only this machine, but was given %s: "+
			"listen on 127.0.0.1, or run a real ZooKeeper", listener.Addr())
	}
	s := newState(time.Now())
	group, ctx := errgroup.WithContext(ctx)
	const ownGoroutines = 3
	group.SetLimit(ownGoroutines + maxConnections)
	group.Go(func() error {
		<-ctx.Done()
		_ = listener.Close()
		return nil
	})
	group.Go(func() error {
		expireSessions(ctx, s, log)
		return nil
	})
	group.Go(func() error { return accept(ctx, listener, group, s, log) })
	return group.Wait()
}

func accept(ctx context.Context, listener net.Listener, group *errgroup.Group, s *state, log *slog.Logger) error {
	for {
		socket, err := listener.Accept()
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return fmt.Errorf("accepting a ZooKeeper client: %w", err)
		}
		admitted := group.TryGo(func() error {
			err := serveConnection(ctx, socket, s)
			level := slog.LevelDebug
			if errors.Is(err, errMalformed) {
				level = slog.LevelWarn
			}
			log.Log(ctx, level, "ZooKeeper connection closed", "client", socket.RemoteAddr(), "cause", err)
			return nil
		})
		if !admitted {
			log.Warn("refused a ZooKeeper client: too many connections", "limit", maxConnections)
			_ = socket.Close()
		}
	}
}

func expireSessions(ctx context.Context, s *state, log *slog.Logger) {
	ticker := time.NewTicker(expiryInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			for _, id := range s.expire(now) {
				log.Info("ZooKeeper session expired", "session", fmt.Sprintf("%#x", id))
			}
		}
	}
}
