package zkstate

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/wait"
)

// alignACLs gives every znode of the cluster this client's ACL, whatever password it was created under, or none.
// It goes down level by level: once a parent is closed, no child can appear that the listing would miss.
func (l *link) alignACLs(ctx context.Context) error {
	if len(l.client.passwords.proved()) == 0 {
		return nil
	}
	// If the root were missing now, a client without the password could still create it.
	if err := l.ensure(ctx, l.paths.of(leaderLockDir)); err != nil {
		return err
	}
	if _, err := l.alignACL(ctx, l.paths.root()); err != nil {
		return err
	}
	var level []string
	for _, name := range layout {
		level = append(level, l.paths.of(name))
	}
	for len(level) > 0 {
		below, err := inParallel(len(level), func(i int) ([]string, error) { return l.alignACL(ctx, level[i]) })
		if err != nil {
			return err
		}
		level = slices.Concat(below...)
	}
	return nil
}

// alignACL is [link.alignACLs] for one znode. It returns the paths of the children.
func (l *link) alignACL(ctx context.Context, at string) ([]string, error) {
	acl, err := call(ctx, l, func() ([]zk.ACL, error) {
		acl, _, err := l.conn.GetACL(at)
		return acl, err
	})
	if errors.Is(err, zk.ErrNoAuth) {
		l.client.log.Warn("a znode is closed to this nimbus: give it the password that the znode was created under", "path", at)
		return nil, nil
	}
	if err == nil && !slices.Equal(acl, l.client.acl) {
		_, err = call(ctx, l, func() (*zk.Stat, error) { return l.conn.SetACL(at, l.client.acl, anyVersion) })
	}
	if errors.Is(err, zk.ErrNoNode) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("setting the ACL of %s: %w", at, err)
	}
	children, err := l.children(ctx, at)
	for i, name := range children {
		children[i] = path.Join(at, name)
	}
	return children, err
}

// keepACLsAligned repeats [link.alignACLs] while the cluster changes its password. A worker knows only one of the two,
// so what it creates is closed to its successor until a nimbus has been there.
func (c *Client) keepACLsAligned(ctx context.Context) {
	if c.passwords.previous == "" {
		return
	}
	c.follow(ctx, func(l *link) error {
		for {
			began := time.Now()
			if err := l.alignACLs(ctx); err != nil {
				return err
			}
			const restPerWork = 4 // so that a large tree does not keep ZooKeeper busy
			if err := wait.For(ctx, retryPause+restPerWork*time.Since(began)); err != nil {
				return err
			}
		}
	})
}

// IsOpen reports whether everyone who reaches ZooKeeper can change the cluster. The development server needs no
// password for that, since it admits callers by their user. Only a real one has the znode /zookeeper.
func (c *Client) IsOpen(ctx context.Context) (bool, error) {
	l, err := c.awaitLink(ctx)
	if err != nil || c.passwords.current != "" {
		return false, err
	}
	return call(ctx, l, func() (bool, error) {
		isReal, _, err := l.conn.Exists(serversOwnNode)
		return isReal, err
	})
}
