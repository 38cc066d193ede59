package zktest

import (
	"context"
	"errors"
	"log/slog"
	"path"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
)

// Connect returns a plain client, which sees the znodes without Gale's code in between. The caller closes it.
func Connect(conf config.Config) (*zk.Conn, error) { return connect(Address(conf)) }

func connect(addresses ...string) (*zk.Conn, error) {
	quiet := zk.WithLogger(slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug))
	conn, _, err := zk.Connect(addresses, testenv.Patience, quiet)
	return conn, err
}

// AwaitSession returns once a plain client has been given a session. That is a write, so it shows that the ensemble commits.
func AwaitSession(ctx context.Context, addresses ...string) error {
	conn, err := connect(addresses...)
	if err != nil {
		return err
	}
	defer conn.Close()
	return testenv.Poll(ctx, func() bool { return conn.State() == zk.StateHasSession })
}

// CountZnodes counts all that the server holds.
func CountZnodes(conf config.Config) (int, error) {
	conn, err := Connect(conf)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return countBelow(conn, "/")
}

func countBelow(conn *zk.Conn, znode string) (count int, _ error) {
	children, _, err := conn.Children(znode)
	if err != nil && !errors.Is(err, zk.ErrNoNode) { // it may just have been removed
		return 0, err
	}
	for _, child := range children {
		below, err := countBelow(conn, path.Join(znode, child))
		if err != nil {
			return 0, err
		}
		count += 1 + below
	}
	return count, nil
}
