// Package systemd speaks the notify protocol, if systemd started the process.
package systemd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/galestream/gale/internal/wait"
)

const statusInterval = time.Second

// Notify says that the daemon is ready, and keeps its status and watchdog up until ctx ends. A daemon that waits for
// ZooKeeper is ready and alive, since a restart would not help it. One whose health check hangs, or fails with
// [wait.ErrHung], is not alive.
func Notify(ctx context.Context, health func() error) {
	if sent, _ := daemon.SdNotify(false, daemon.SdNotifyReady); !sent {
		return
	}
	watchdog, _ := daemon.SdWatchdogEnabled(false)
	for ticks := time.Tick(min(cmp.Or(watchdog/3, statusInterval), statusInterval)); ; {
		status := "STATUS=Running"
		err := health()
		if err != nil {
			status = "STATUS=" + strings.Join(strings.Fields(err.Error()), " ")
		}
		if watchdog > 0 && !errors.Is(err, wait.ErrHung) {
			status += "\n" + daemon.SdNotifyWatchdog
		}
		_, _ = daemon.SdNotify(false, status) // the next may get through
		select {
		case <-ticks:
		case <-ctx.Done():
			_, _ = daemon.SdNotify(false, daemon.SdNotifyStopping)
			return
		}
	}
}

// Without returns an environment for a child, which must not speak for the daemon.
func Without(environment []string) []string {
	return slices.DeleteFunc(environment, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "JOURNAL_STREAM"}, name)
	})
}
