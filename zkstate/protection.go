package zkstate

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

// protection is how a client proves itself to ZooKeeper, and whom it lets at what it creates.
type protection struct {
	dial network.Dialer
	// credentials are "user:password", or empty.
	credentials string
	acl         []zk.ACL
}

func newProtection(conf config.Config) (protection, error) {
	p := protection{dial: network.Dial, credentials: config.ZooKeeperAuthPayload.Get(conf), acl: zk.WorldACL(zk.PermAll)}
	if p.credentials != "" || config.ZooKeeperAuthScheme.Get(conf) != "" {
		user, password, _ := strings.Cut(p.credentials, ":")
		if user == "" || password == "" {
			return p, fmt.Errorf("%s must be USER:PASSWORD", config.ZooKeeperAuthPayload.Name)
		}
		p.acl = zk.DigestACL(zk.PermAll, user, password)
	}
	if !config.ZooKeeperTLS.Get(conf) {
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

// authenticate is needed once in a session: the library repeats it on each later connection.
func (l *link) authenticate(ctx context.Context) error {
	if l.client.credentials == "" || l.authenticated {
		return nil
	}
	_, err := call(ctx, l, func() (any, error) { return nil, l.conn.AddAuth("digest", []byte(l.client.credentials)) })
	l.authenticated = err == nil
	return err
}

// closeTree protects what was created before the cluster had credentials. The root comes last, so that a walk that is
// cut short is made again.
func (l *link) closeTree(ctx context.Context, at string) error {
	if l.client.credentials == "" || at == "" {
		return nil
	}
	acl, err := call(ctx, l, func() ([]zk.ACL, error) {
		acl, _, err := l.conn.GetACL(at)
		return acl, err
	})
	if err != nil || !slices.Equal(acl, zk.WorldACL(zk.PermAll)) {
		return ignore(err, zk.ErrNoNode)
	}
	children, err := l.children(ctx, at)
	for _, child := range children {
		err = cmp.Or(err, l.closeTree(ctx, path.Join(at, child)))
	}
	if err == nil {
		_, err = call(ctx, l, func() (*zk.Stat, error) { return l.conn.SetACL(at, l.client.acl, anyVersion) })
	}
	return ignore(err, zk.ErrNoNode)
}

var errCredentials = errors.New("ZooKeeper refuses this node: give it the same " + config.ZooKeeperAuthPayload.Name + " as the others")

// checkAccess finds wrong credentials, which ZooKeeper accepts and only later holds against a client.
func (l *link) checkAccess(ctx context.Context) error {
	_, err := l.children(ctx, cmp.Or(string(l.paths), "/"))
	if errors.Is(err, zk.ErrNoAuth) {
		return errCredentials
	}
	return err
}

// Health returns nil while the client can use ZooKeeper, and otherwise why not. It does not wait.
func (c *Client) Health() error {
	if l, _ := c.current(); l != nil {
		return nil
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
