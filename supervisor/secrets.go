package supervisor

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/galestream/gale/supervisor/internal/slot"
)

// passwordPatience is how long ZooKeeper has to accept a supervisor whose workers have another password.
const passwordPatience = 10 * time.Second

// closeToOthers keeps other users from the bundles and configurations, which hold the topologies' secrets.
func (f folder) closeToOthers(log *slog.Logger) {
	info, err := os.Stat(string(f))
	if err == nil && info.Mode()&0o007 != 0 {
		err = os.Chmod(string(f), info.Mode()&^0o007)
	}
	if err != nil {
		log.Warn("cannot close the supervisor's folder to other users: run chmod o= on it", "error", err)
	}
}

// stopLockedOut stops the workers that have another ZooKeeper password, so that their slots start them again, and
// returns the others. It stops none unless ZooKeeper accepts this supervisor: a mistyped password must not empty a node.
func (s *supervisor) stopLockedOut(ctx context.Context, dirs slot.Dirs, found []slot.Found) ([]slot.Found, error) {
	var kept, lockedOut []slot.Found
	for _, worker := range found {
		told, err := dirs.Told(worker)
		if err == nil && s.state.HasRetiredPassword(told.Node) {
			lockedOut = append(lockedOut, worker)
		} else {
			kept = append(kept, worker)
		}
	}
	if len(lockedOut) == 0 {
		return found, nil
	}
	connecting, cancel := context.WithTimeout(ctx, passwordPatience)
	defer cancel()
	if err := s.state.Sync(connecting); err != nil {
		s.log.Warn("leaving the workers that have another ZooKeeper password, since this one is unproven", "error", err)
		return found, nil
	}
	s.log.Info("restarting the workers that have another ZooKeeper password", "workers", len(lockedOut))
	return kept, stopAll(ctx, lockedOut, timingOf(s.conf).Grace, s.log)
}
