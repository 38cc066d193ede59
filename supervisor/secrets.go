package supervisor

import (
	"context"
	"time"

	"github.com/galestream/gale/supervisor/internal/slot"
)

// passwordPatience is how long ZooKeeper has to accept a supervisor whose workers have another password.
const passwordPatience = 10 * time.Second

// stopLockedOut stops the workers that have another ZooKeeper password, so that their slots start them again, and
// returns the others. It stops none unless ZooKeeper accepts this supervisor: a mistyped password must not empty a node.
func (s *supervisor) stopLockedOut(ctx context.Context, dirs slot.Dirs, found []slot.Found) ([]slot.Found, error) {
	var kept, lockedOut []slot.Found
	for _, worker := range found {
		launched, err := dirs.LaunchFileOf(worker)
		if err == nil && s.state.HasRetiredPassword(launched.Node) {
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
