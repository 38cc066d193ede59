package supervisor_test

import (
	"context"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
)

func TestANodeStaysAliveHoweverLongADownloadStalls(t *testing.T) {
	const timeout = 2 * time.Second
	c := newCluster(t)
	n := c.startNode(config.Config{config.ZooKeeperSessionTimeout.Name: timeout.Milliseconds(), config.WorkerTimeout.Name: timeout.Seconds()})
	stalled := c.newTopology("stalled")
	resume := stalled.stallDownload()
	stalled.assign(n, 0)
	testenv.Eventually(t, "the download to begin", func() bool { return stalled.bundleDownloads() > 0 })

	stall, cancel := context.WithTimeout(t.Context(), 3*timeout)
	defer cancel()
	other := c.newTopology("other").assign(n, 1).awaitLife(1)
	<-stall.Done()
	n.awaitRegistration() // a busy machine may end so short a session, but a node that is held up would get no other
	expectRunning(t, true, other.PID)
	resume()
	stalled.awaitLife(1)
}
