package zkstate

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

// passwords are what a client knows. Each is "user:password", or empty.
type passwords struct {
	// current closes the znodes. Without it they are open to all.
	current string
	// previous opens them too, while the cluster changes over to current.
	previous string
	// packaged is the one that the package made. It is always proved, so that a cluster which has outgrown it can still
	// open its znodes and hand them over.
	packaged string
}

// choosePasswords refuses settings under which TLS would protect everything but ZooKeeper.
func choosePasswords(conf config.Config, packaged string) (passwords, error) {
	p := passwords{config.ZooKeeperAuthPayload.Get(conf), config.ZooKeeperPreviousPayload.Get(conf), packaged}
	if p.current == "" && isAlone(conf) {
		p.current = packaged
	}
	switch {
	case !isWellFormed(p.packaged):
		return p, fmt.Errorf("%s must hold USER:PASSWORD", config.PackagePasswordFile)
	case !isWellFormed(p.previous):
		return p, fmt.Errorf("%s must be USER:PASSWORD", config.ZooKeeperPreviousPayload.Name)
	case !isWellFormed(p.current), p.current == "" && config.ZooKeeperAuthScheme.Get(conf) != "":
		return p, fmt.Errorf("%s must be USER:PASSWORD", config.ZooKeeperAuthPayload.Name)
	case !network.Secured(conf):
		return p, nil
	case p.current == "":
		return p, fmt.Errorf("%s needs %s, or whoever reaches ZooKeeper could change the cluster, even with a read-only certificate: "+
			"set it to the same USER:PASSWORD on every node", config.TLSDir.Name, config.ZooKeeperAuthPayload.Name)
	case !config.ZooKeeperTLS.Get(conf) && !zooKeeperIsLocal(conf) && !config.Insecure.Get(conf):
		return p, fmt.Errorf("ZooKeeper's password would cross the network in the clear: set %s, or %s: true on a network that you trust",
			config.ZooKeeperTLS.Name, config.Insecure.Name)
	}
	return p, nil
}

func isWellFormed(credentials string) bool {
	user, password, _ := strings.Cut(credentials, ":")
	return credentials == "" || user != "" && password != ""
}

// isAlone reports whether no other machine can be part of the cluster. Only then may the package's password close the
// znodes, since each machine's is different.
func isAlone(conf config.Config) bool {
	return network.IsLoopback(config.LocalHostname.Get(conf)) && zooKeeperIsLocal(conf) && !config.Insecure.Get(conf)
}

func zooKeeperIsLocal(conf config.Config) bool {
	for _, server := range config.ZooKeeperServers.Get(conf) {
		if host, _, err := net.SplitHostPort(server); err == nil {
			server = host
		}
		if !network.IsLoopback(server) {
			return false
		}
	}
	return true
}

// proved lists what the client tells ZooKeeper.
func (p passwords) proved() []string { return distinct(p.current, p.previous, p.packaged) }

// granted lists the passwords that open the znodes. There are none if the znodes are open to all.
func (p passwords) granted() []string {
	if p.current == "" {
		return nil
	}
	return distinct(p.current, p.previous)
}

// acl is what every znode of the cluster is to have.
func (p passwords) acl() []zk.ACL {
	if p.current == "" {
		return zk.WorldACL(zk.PermAll)
	}
	var acl []zk.ACL
	for _, credentials := range p.granted() {
		user, password, _ := strings.Cut(credentials, ":")
		acl = append(acl, zk.DigestACL(zk.PermAll, user, password)...)
	}
	return acl
}

func distinct(all ...string) (set []string) {
	for _, credentials := range all {
		if credentials != "" && !slices.Contains(set, credentials) {
			set = append(set, credentials)
		}
	}
	return set
}

// WorkerConfig returns a node's configuration as its workers get it: with the current password where bundles of every
// release look for it, and without the previous one, to which a worker would go on opening znodes after the change.
func (c *Client) WorkerConfig(node config.Config) config.Config {
	conf := config.Merge(node)
	delete(conf, config.ZooKeeperPreviousPayload.Name)
	if c.passwords.current != "" {
		conf[config.ZooKeeperAuthPayload.Name] = c.passwords.current
	}
	return conf
}

// HasRetiredPassword reports whether a worker was started with a password, or without one, that this client's cluster
// does not use. Such a worker is locked out, or closes what it creates to the others.
func (c *Client) HasRetiredPassword(worker config.Config) bool {
	own := config.ZooKeeperAuthPayload.Get(worker)
	isPrevious := own != "" && own == c.passwords.previous
	return own != c.passwords.current && !isPrevious
}
