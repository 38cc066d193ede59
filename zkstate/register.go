package zkstate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"
)

// RegisterSupervisor keeps self registered, through outages and expired sessions, until ctx ends.
// The registration then lasts until [Client.Close].
func (c *Client) RegisterSupervisor(ctx context.Context, self Supervisor) error {
	self.Version = recordVersion
	record := func() Supervisor {
		self.Progress = *c.progress.Load()
		return self
	}
	return register(ctx, c, c.paths.of(supervisorsDir, self.ID), record, func(other Supervisor) bool {
		return other.Started.Equal(self.Started) && other.Host == self.Host
	})
}

// register keeps an ephemeral record up to date. It does not wait for a dead session's copy to expire: it replaces the one that
// it finds at first, which a killed predecessor left, and any that isOwn. To a process that comes later it gives way,
// so that two with one identity do not fight.
func register[T any](ctx context.Context, c *Client, at string, record func() T, isOwn func(T) bool) error {
	if _, err := encode(record()); err != nil {
		return fmt.Errorf("registering %s: %w", at, err)
	}
	var registered, warned bool
	var written []byte
	c.follow(ctx, func(l *link) error {
		data, err := encode(record())
		if err != nil {
			return err
		}
		n, err := watchRecord[T](ctx, l, at)
		if err != nil {
			return err
		}
		ops := []op{createOp(at, data, zk.FlagEphemeral)}
		switch {
		case !n.exists:
			if err := l.ensure(ctx, path.Dir(at)); err != nil {
				return err
			}
		case n.stat.EphemeralOwner == l.conn.SessionID():
			registered, warned = true, false
			if bytes.Equal(written, data) {
				return nil
			}
			ops = []op{setOp(at, data)}
		case !registered || n.record == nil || isOwn(*n.record):
			ops = slices.Insert(ops, 0, deleteOp(at))
		default:
			if !warned {
				c.log.Error("another process has registered under this one's identity: stop one of them", "path", at)
			}
			warned = true
			return nil
		}
		written = nil
		_, err = l.multi(ctx, ops...)
		if err == nil {
			registered, written = true, data
		}
		if errors.Is(err, zk.ErrNodeExists) || n.exists && errors.Is(err, zk.ErrNoNode) {
			return nil // the znode has changed since it was read, so its watch brings another turn
		}
		return err
	})
	return c.refused()
}
