// Package redis connects a topology to Redis. It has a sink that runs each row's commands exactly once, and a store of
// counts to which each transaction is added exactly once.
package redis

import (
	"context"
	"errors"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/galestream/gale/connect"
	"github.com/galestream/gale/topology"
)

// A Server says how to reach Redis: one server, a Redis Cluster, or a master that Sentinel watches. As a parameter
// tagged `embed:"" prefix:"redis-"`, it gives a topology the flags --redis-address and so on. Its files are read on the
// workers' machines.
type Server struct {
	Address  string          `help:"Redis server. Nodes of a cluster, or sentinels, are separated by commas." required:"" placeholder:"HOST:PORT"`
	DB       int             `help:"Number of the database."`
	User     string          `help:"User to log in as."`
	Password topology.Secret `help:"Where a worker finds the password: file:PATH or env:NAME." placeholder:"SECRET"`
	TLS      bool            `help:"Use TLS. Any of the three files implies it."`
	CAFile   string          `help:"Authority to trust in place of the system's, in PEM format." placeholder:"FILE"`
	CertFile string          `help:"Client certificate, in PEM format." placeholder:"FILE"`
	KeyFile  string          `help:"Its key." placeholder:"FILE"`

	Master           string          `help:"Name of the master, if the address is that of sentinels." placeholder:"NAME"`
	SentinelUser     string          `help:"User to log in to the sentinels as."`
	SentinelPassword topology.Secret `help:"Where a worker finds the sentinels' password." placeholder:"SECRET"`
}

// noRetries is go-redis's way to say none. By default it sends a command again after a timeout, though Redis may have run it.
const noRetries = -1

// Connect returns a client, which the caller must close. It connects on first use, and again whenever it has to.
//
// It never repeats a command that Redis may have run. If the address is a node of a cluster, it sends each command to
// the node that has its keys.
func (s Server) Connect() (*goredis.Client, error) {
	addresses := strings.FieldsFunc(s.Address, func(r rune) bool { return r == ',' || r == ' ' })
	if len(addresses) == 0 {
		return nil, errors.New("the Redis server needs an Address")
	}
	password, secretErr := s.Password.Reveal()
	sentinelPassword, sentinelErr := s.SentinelPassword.Reveal()
	tlsConf, tlsErr := connect.ClientTLS(s.CAFile, s.CertFile, s.KeyFile)
	if err := errors.Join(secretErr, sentinelErr, tlsErr); err != nil {
		return nil, err
	}
	options := &goredis.UniversalOptions{
		Addrs: addresses, DB: s.DB, Username: s.User, Password: password,
		MasterName: s.Master, SentinelUsername: s.SentinelUser, SentinelPassword: sentinelPassword,
		ContextTimeoutEnabled: true, MaxRetries: noRetries,
	}
	if s.TLS || s.CAFile != "" || s.CertFile != "" {
		options.TLSConfig = tlsConf
	}
	if s.Master != "" {
		return goredis.NewFailoverClient(options.Failover()), nil
	}
	client := goredis.NewClient(options.Simple())
	client.AddHook(&router{options: options})
	return client, nil
}

// Share gives each worker one client for all its tasks. Call it once, in the definition.
func (s Server) Share() *topology.Shared[*goredis.Client] {
	return topology.Share(func(context.Context) (*goredis.Client, error) { return s.Connect() }, (*goredis.Client).Close)
}
