package nimbus_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
)

// hangLimit is the session timeout and the task timeout of these tests.
const hangLimit = 2 * time.Second

// startWatched starts a nimbus that reports to a stand-in for systemd. It sets the environment, so t cannot be parallel.
func startWatched(t *testing.T, log *slog.Logger) (*daemon, *testenv.Systemd, *testenv.Proxy) {
	systemd := testenv.StartSystemd(t)
	for name, value := range systemd.Environment {
		t.Setenv(name, value)
	}
	c := &cluster{t: t, conf: config.Merge(zooKeeper, config.Config{config.ZooKeeperRoot.Name: "/" + rand.Text()})}
	way := testenv.StartProxy(t, zktest.Address(zooKeeper))
	d := c.nimbusLogging(log, config.Config{
		config.ZooKeeperPort.Name: way.Port, config.NimbusHTTPPort.Name: testenv.FreePort(t),
		config.ZooKeeperSessionTimeout.Name: hangLimit.Milliseconds(), config.TaskTimeout.Name: hangLimit.Seconds(),
	})
	return d, systemd, way
}

func TestAHungSchedulerFailsTheHealthAndStarvesTheWatchdog(t *testing.T) {
	// The scheduler blocks in its log, as it does when that is a full pipe.
	blocked := make(chan struct{})
	unblock := sync.OnceFunc(func() { close(blocked) })
	defer unblock()
	d, systemd, _ := startWatched(t, hooked(t, map[string]func(){"removed a topology": func() { <-blocked }}))
	d.submitThroughOutages("words", 1)
	// With a wait, it is the scheduler that removes the topology, and not this call.
	must(t, d.Kill(t.Context(), "words", new(2*time.Second)))

	const reason = "the scheduler has hung"
	if message := systemd.Hear(reason); strings.Contains(message, "WATCHDOG=1") {
		t.Errorf("the watchdog is still fed: %q", message)
	}
	status, body := testenv.Get(t, config.NimbusHTTPPort.Get(d.conf), "/health")
	if status != http.StatusServiceUnavailable || !strings.Contains(body, reason) {
		t.Errorf("/health gave %d: %s", status, body)
	}
	unblock()
	systemd.Hear("STATUS=Running\nWATCHDOG=1")
}

func TestASchedulerThatWaitsForAFrozenZooKeeperHasNotHung(t *testing.T) {
	d, systemd, way := startWatched(t, testenv.Logger(t))
	d.submitThroughOutages("words", 1)
	way.Freeze()
	defer way.Restore()
	watching, cancel := context.WithTimeout(t.Context(), 3*hangLimit)
	defer cancel()
	for watching.Err() == nil {
		if message := systemd.Hear("STATUS="); !strings.Contains(message, "WATCHDOG=1") {
			t.Fatalf("the watchdog is starved: %q", message)
		}
	}
	systemd.Hear("STATUS=waiting for ZooKeeper")
}
