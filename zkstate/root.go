package zkstate

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/wait"
)

const (
	serversOwnNode = "/zookeeper"
	// stormsLatch is in the name that Storm's election library gives each place under leader-lock.
	stormsLatch = "-latch-"
)

var (
	// ErrForeignRoot means that storm.zookeeper.root belongs to Storm or another program, and that nothing was written.
	ErrForeignRoot = errors.New("the root in ZooKeeper is not Gale's")
	// ErrCredentials means that the root is closed to this client's password.
	ErrCredentials = errors.New("ZooKeeper refuses this node")
)

// checkRoot fails unless the client can read the root, and may take it. It writes nothing.
func (l *link) checkRoot(ctx context.Context) error {
	// ZooKeeper accepts any password, and holds a wrong one against a client only when it reads.
	names, err := l.children(ctx, l.paths.root())
	var foreign string
	if err == nil && !l.rootIsOwn {
		foreign, err = l.findForeign(ctx, names)
	}
	switch {
	case errors.Is(err, zk.ErrNoAuth):
		return fmt.Errorf("%w: give it the same %s as the others and, if that is new, the old one as %s. If %s is another cluster's, change %s",
			ErrCredentials, config.ZooKeeperAuthPayload.Name, config.ZooKeeperPreviousPayload.Name, l.paths.root(), config.ZooKeeperRoot.Name)
	case err != nil:
		return err
	case foreign != "":
		return fmt.Errorf("%w: %s was written by Storm or another program. Give Gale its own %s, such as /gale, and share no %s or %s with Storm",
			ErrForeignRoot, foreign, config.ZooKeeperRoot.Name, config.LocalDir.Name, config.LogDir.Name)
	}
	l.rootIsOwn = true
	return nil
}

// findForeign is given the root's children. It returns a znode which shows that the root is another's, or "".
//
// A damaged record looks like a foreign one, so one sign of Gale outweighs any number of them. Nothing outweighs a nimbus
// of Storm's that stands for election.
func (l *link) findForeign(ctx context.Context, names []string) (string, error) {
	places, err := l.children(ctx, l.paths.of(leaderLockDir))
	if err != nil {
		return "", err
	}
	for _, place := range places {
		if strings.Contains(place, stormsLatch) {
			return path.Join(l.paths.of(leaderLockDir), place), nil
		}
	}
	if slices.Contains(names, epochNode) {
		return "", nil
	}
	var foreign string
	for _, name := range names {
		at := path.Join(l.paths.root(), name)
		if at == serversOwnNode {
			continue
		}
		if !slices.Contains(layout, name) {
			foreign = at
			continue
		}
		hasOwn, strange, err := l.surveyFolder(ctx, at)
		if hasOwn || err != nil {
			return "", err
		}
		if strange != "" {
			foreign = strange
		}
	}
	return foreign, nil
}

// surveyFolder looks at a folder of the layout and its children. It stops at the first record of Gale's. Otherwise it
// returns a znode with other data, if there is one: Gale leaves its folders empty, and Storm puts a byte in each.
func (l *link) surveyFolder(ctx context.Context, folder string) (hasOwn bool, strange string, _ error) {
	names, err := l.children(ctx, folder)
	if err != nil {
		return false, "", err
	}
	for _, name := range append([]string{""}, names...) {
		at := path.Join(folder, name)
		data, err := call(ctx, l, func() ([]byte, error) {
			data, _, err := l.conn.Get(at)
			return data, ignore(err, zk.ErrNoNode)
		})
		switch {
		case err != nil:
			return false, "", err
		case isOwnRecord(data):
			return true, "", nil
		case len(data) > 0:
			strange = at
		}
	}
	return false, strange, nil
}

func isOwnRecord(data []byte) bool {
	var record struct{ Version int }
	return decode(data, &record) == nil && record.Version > 0
}

// enter returns nil once a new link may be used. While the root refuses the client it asks again, since a nimbus may yet
// open the root to its password. But a client that finds a foreign root before it has ever used one gives up for good.
func (l *link) enter() error {
	if err := l.authenticate(l.alive); err != nil {
		return err
	}
	// A server may lag, and what it has not yet heard of would look absent.
	if err := l.sync(l.alive); err != nil {
		return err
	}
	for {
		err := l.checkRoot(l.alive)
		switch {
		case err == nil:
			l.client.hasEntered = true
			return nil
		case errors.Is(err, ErrForeignRoot) && !l.client.hasEntered:
			l.client.giveUp(err)
			return err
		case !errors.Is(err, ErrForeignRoot) && !errors.Is(err, ErrCredentials):
			return err
		}
		l.client.obstructed(err)
		if err := wait.For(l.alive, retryPause); err != nil {
			return err
		}
	}
}

// giveUp stops the client, so that a daemon ends with the reason.
func (c *Client) giveUp(reason error) {
	c.refusal.Store(&reason)
	c.stop()
	c.announceChange("")
}

// refused returns why the client has given up, or nil.
func (c *Client) refused() error {
	if reason := c.refusal.Load(); reason != nil {
		return *reason
	}
	return nil
}
