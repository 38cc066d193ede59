package supervisor_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
)

// hangLimit is how long these tests let a slot be held up.
const hangLimit = 2 * time.Second

// startWatched starts a node that reports to a stand-in for systemd.
func (c *cluster) startWatched() (*node, *testenv.Systemd) {
	n := c.startNode(config.Config{config.WorkerTimeout.Name: hangLimit.Seconds()})
	n.stop(syscall.SIGKILL)
	systemd := testenv.StartSystemd(c.t)
	n.environment = systemd.Environment
	n.start()
	return n, systemd
}

func TestAHungSlotFailsTheHealthAndStarvesTheWatchdog(t *testing.T) {
	c := newCluster(t)
	n, systemd := c.startWatched()
	p := c.newTopology("hung")
	// Opening a pipe that nobody reads blocks, as opening a file on a dead disk does.
	log := n.workerLogPath(p.id, n.ports[0])
	must(t, os.MkdirAll(filepath.Dir(log), 0o700))
	must(t, syscall.Mkfifo(log, 0o600))
	p.assign(n, 0)

	reason := fmt.Sprintf("the slot on port %d has hung", n.ports[0])
	if message := systemd.Hear(reason); strings.Contains(message, "WATCHDOG=1") {
		t.Errorf("the watchdog is still fed: %q", message)
	}
	status, body := n.get("/health")
	equal(t, "status", status, http.StatusServiceUnavailable)
	contains(t, body, reason)

	reader, err := os.Open(log)
	must(t, err)
	defer reader.Close()
	systemd.Hear("STATUS=Running\nWATCHDOG=1")
}

func TestNeitherASlowDownloadNorAnOutageOfZooKeeperIsAHang(t *testing.T) {
	c := newCluster(t)
	n, systemd := c.startWatched()
	stalled := c.newTopology("stalled")
	stalled.stallDownload()
	stalled.assign(n, 0)
	testenv.Eventually(t, "the download to begin", func() bool { return stalled.bundleDownloads() > 0 })
	c.zooKeeper.Refuse()

	watching, cancel := context.WithTimeout(t.Context(), 2*hangLimit)
	defer cancel()
	for watching.Err() == nil {
		contains(t, systemd.Hear("STATUS="), "WATCHDOG=1")
	}
	systemd.Hear("STATUS=waiting for ZooKeeper")
}
