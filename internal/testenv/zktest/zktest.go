// Package zktest starts a ZooKeeper for a test: the embedded server, or the real one if GALE_TEST_ZOOKEEPER=real.
// Both grant session timeouts from 200 ms to 40 s.
package zktest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/zkstate/devserver"
)

const (
	kindVariable = "GALE_TEST_ZOOKEEPER"
	host         = "127.0.0.1"
)

// Start runs an empty server until t ends, and returns the keys that reach it.
func Start(t testing.TB) config.Config {
	t.Helper()
	port := testenv.FreePort(t)
	stop, err := Launch(t.Context(), port, t.TempDir(), testenv.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := stop(); err != nil {
			t.Error(err)
		}
	})
	return Config(port)
}

// Config returns the keys that reach a server, or a proxy to one, on a port of 127.0.0.1.
func Config(port int) config.Config {
	return config.Config{config.ZooKeeperServers.Name: []string{host}, config.ZooKeeperPort.Name: port}
}

// Address returns the host and port that the keys from [Start] name.
func Address(conf config.Config) string {
	return network.Address(host, config.ZooKeeperPort.Get(conf))
}

// Launch returns once a server answers on port. It runs until stop is called; ctx limits only the start.
// Only the real server uses dir, and finds its data there again.
func Launch(ctx context.Context, port int, dir string, log *slog.Logger) (stop func() error, err error) {
	switch kind := os.Getenv(kindVariable); kind {
	case "", "embedded":
		return launchEmbedded(ctx, port, log)
	case "real":
		return LaunchReal(ctx, port, dir)
	default:
		return nil, fmt.Errorf("%s is %q, but must be real or embedded", kindVariable, kind)
	}
}

func launchEmbedded(ctx context.Context, port int, log *slog.Logger) (stop func() error, err error) {
	listener, err := network.Listen(ctx, nil, port)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- devserver.Serve(ctx, listener, log) }()
	return func() error {
		cancel()
		return <-served
	}, nil
}
