package zktest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

// RunTests is for TestMain. It runs the tests with *conf set to the keys of one server, which they share by taking
// a root each. That spares the real server a start for every test.
func RunTests(m *testing.M, conf *config.Config) (status int) {
	status, err := runWithServer(m, conf)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return status
}

func runWithServer(m *testing.M, conf *config.Config) (status int, err error) {
	port, release, err := network.ReservePort(context.Background())
	if err != nil {
		return 0, err
	}
	defer release()
	dir, err := os.MkdirTemp("", "zookeeper")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	stop, err := Launch(context.Background(), port, dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return 0, err
	}
	*conf = Config(port)
	status = m.Run()
	return status, stop()
}
