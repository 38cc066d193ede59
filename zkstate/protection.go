package zkstate

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/wait"
)

// protection is how a client proves itself to ZooKeeper, and whom it lets at what it creates.
type protection struct {
	dial      network.Dialer
	passwords passwords
	acl       []zk.ACL
}

func newProtection(conf config.Config) (protection, error) {
	packaged, err := config.PackagePassword()
	if err != nil {
		return protection{}, err
	}
	known, err := choosePasswords(conf, packaged)
	if err != nil {
		return protection{}, err
	}
	p := protection{dial: network.Dial, passwords: known, acl: known.acl()}
	if !config.ZooKeeperTLS.Get(conf) {
		if known.current != "" && !config.Insecure.Get(conf) {
			p.dial = dialTrusted
		}
		return p, nil
	}
	settings := func() (*tls.Config, error) {
		own := func(name string) string {
			if !network.Secured(conf) {
				return ""
			}
			return filepath.Join(config.TLSDir.Get(conf), name)
		}
		keys := config.ZooKeeperKeyStore.Get(conf)
		return network.ClientTLS(cmp.Or(config.ZooKeeperTrustStore.Get(conf), own(network.AuthorityFile)),
			cmp.Or(keys, own(network.CertFile)), cmp.Or(keys, own(network.KeyFile)))
	}
	if _, err := settings(); err != nil {
		return p, fmt.Errorf("%s needs stores in PEM format, or else %s: %w", config.ZooKeeperTLS.Name, config.TLSDir.Name, err)
	}
	p.dial = network.WithTLS(network.Dial, settings)
	return p, nil
}

// dialTrusted keeps the password from a user of this machine who has taken ZooKeeper's port.
func dialTrusted(ctx context.Context, address string) (net.Conn, error) {
	conn, err := network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	if err := access.CheckServer(ctx, conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// authenticate is needed once in a session: the library repeats it on each later connection.
func (l *link) authenticate(ctx context.Context) error {
	if l.authenticated {
		return nil
	}
	for _, credentials := range l.client.passwords.proved() {
		_, err := call(ctx, l, func() (any, error) { return nil, l.conn.AddAuth("digest", []byte(credentials)) })
		if err != nil {
			return err
		}
	}
	l.authenticated = true
	return nil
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

// Health returns nil while the client can use ZooKeeper, and otherwise why not. It does not wait.
func (c *Client) Health() error {
	if l, _ := c.current(); l != nil {
		return nil
	}
	if err := c.refused(); err != nil {
		return err
	}
	err := fmt.Errorf("waiting for ZooKeeper at %s", strings.Join(c.servers, ", "))
	if obstacle := c.obstacle.Load(); obstacle != nil {
		return fmt.Errorf("%w: %w", err, *obstacle)
	}
	return err
}

// obstructed notes why there is no connection, and says so now and then.
func (c *Client) obstructed(err error) {
	c.obstacle.Store(&err)
	c.complain.Do(func() { c.log.Warn("waiting for ZooKeeper", "servers", c.servers, "reason", err) })
}
