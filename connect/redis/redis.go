// Package redis connects a topology to Redis, and keeps counts there to which each transaction is added exactly once.
package redis

import (
	"context"
	"errors"

	goredis "github.com/redis/go-redis/v9"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/topology"
)

// A Server says how to reach Redis. As a parameter tagged `embed:"" prefix:"redis-"`, it gives a topology the flags
// --redis-address and so on. Its files are read on the workers' machines.
type Server struct {
	Address  string          `help:"Redis server." required:"" placeholder:"HOST:PORT"`
	DB       int             `help:"Number of the database."`
	User     string          `help:"User to log in as."`
	Password topology.Secret `help:"Where a worker finds the password: file:PATH or env:NAME." placeholder:"SECRET"`
	TLS      bool            `help:"Use TLS. Any of the three files implies it."`
	CAFile   string          `help:"Authority to trust in place of the system's, in PEM format." placeholder:"FILE"`
	CertFile string          `help:"Client certificate, in PEM format." placeholder:"FILE"`
	KeyFile  string          `help:"Its key." placeholder:"FILE"`
}

// Connect returns a client, which the caller must close. It connects on first use, and again whenever it has to.
func (s Server) Connect() (*goredis.Client, error) {
	if s.Address == "" {
		return nil, errors.New("the Redis server needs an Address")
	}
	password, secretErr := s.Password.Reveal()
	tlsConf, tlsErr := network.ClientTLS(s.CAFile, s.CertFile, s.KeyFile)
	if err := errors.Join(secretErr, tlsErr); err != nil {
		return nil, err
	}
	options := &goredis.Options{Addr: s.Address, DB: s.DB, Username: s.User, Password: password, ContextTimeoutEnabled: true}
	if s.TLS || s.CAFile != "" || s.CertFile != "" {
		options.TLSConfig = tlsConf
	}
	return goredis.NewClient(options), nil
}

// Share gives each worker one client for all its tasks. Call it once, in the definition.
func (s Server) Share() *topology.Shared[*goredis.Client] {
	return topology.Share(func(context.Context) (*goredis.Client, error) { return s.Connect() }, (*goredis.Client).Close)
}
