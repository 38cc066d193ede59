//go:build linux

package test

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
)

// awaitRefusal repeats storm logs until it fails for the reason, and not for want of such a log.
func (o *operator) awaitRefusal(reason string, args ...string) {
	o.Helper()
	o.eventually("storm logs to say "+reason, func() bool {
		output, err := o.storm("logs", args...).CombinedOutput()
		return err != nil && strings.Contains(string(output), reason) && !strings.Contains(string(output), "such a log")
	})
}

func TestLogsSayThatASupervisorsConnectionsAreUsedUp(t *testing.T) {
	o := startCluster(t, 1)
	o.succeeds(o.probe("steady"))
	o.awaitFlow(1)
	address := o.info("steady").Executors[0].Logviewer
	for range 1024 {
		conn, err := network.Dial(t.Context(), address)
		o.check(err)
		t.Cleanup(func() { _ = conn.Close() })
		holdOpen(o, conn)
	}
	o.awaitRefusal("1,024 connections are in use", "steady")
	o.awaitRefusal("1,024 connections are in use", "a-killed-one")
}

// holdOpen makes a request, after which the server keeps a connection for minutes rather than seconds.
func holdOpen(o *operator, conn net.Conn) {
	_, err := conn.Write([]byte("GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"))
	o.check(err)
}

func TestLogsSayWhyATopologyThatIsAliveHasNone(t *testing.T) {
	o := startConfigured(t, config.Config{config.ZooKeeperSessionTimeout.Name: 60_000}, 1)
	node := o.Supervisors[0]
	// Without its folder the supervisor cannot start a worker, so none has written a line.
	o.eventually("the folder to be a file", func() bool {
		_ = os.RemoveAll(node.LocalDir)
		return os.WriteFile(node.LocalDir, nil, 0o600) == nil
	})
	o.succeeds(o.probe("steady"))
	o.awaitRefusal("has no log yet", "steady")
	o.awaitRefusal("still fetching the topology's files", o.info("steady").ID)
	o.awaitRefusal("no worker at 127.0.0.1:1", "steady", "--worker", "127.0.0.1:1")

	o.succeeds(o.probe("flooding"))
	o.awaitRefusal("flooding has no workers", "flooding")

	following := testenv.StartCommand(t, o.storm("logs", "steady", "-f"))
	following.Await("has no log yet")
	o.check(os.Remove(node.LocalDir))
	following.Await("worker starting")
}
