package zkstate

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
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
