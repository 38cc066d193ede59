package supervisor

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/supervisor/internal/slot"
)

// KillWorkers stops the workers of conf's storm.local.dir, and whatever they have started, and returns once they are
// dead. If ctx ends they lose the rest of their grace. A supervisor that is running there will start them again.
func KillWorkers(ctx context.Context, conf config.Config, log *slog.Logger) error {
	home, err := locateFolder(conf)
	if err != nil {
		return err
	}
	if err := config.CheckNotStorms(string(home)); err != nil {
		return err
	}
	unlock, lockErr := home.lock(ctx)
	switch {
	case lockErr == nil:
		defer unlock() //nolint:errcheck // nothing was written
	case errors.Is(lockErr, errInUse):
		log.Warn("the supervisor is running, and will replace the workers that are still assigned", "folder", home)
	case !errors.Is(lockErr, fs.ErrNotExist): // workers can outlive their folder
		return lockErr
	}
	found, err := home.workers().Survey(log)
	err = errors.Join(err, stopAll(ctx, found, timingOf(conf).Grace, log))
	if err != nil || lockErr != nil { // only the holder of the lock may tidy the folder
		return err
	}
	return home.workers().Tidy(nil, log)
}

func stopAll(ctx context.Context, found []slot.Found, grace time.Duration, log *slog.Logger) error {
	failures := make([]error, len(found))
	var stopping sync.WaitGroup
	for i, worker := range found {
		log.Info("stopping a worker", "port", worker.Port, "topology", worker.TopologyID, "pid", worker.PID)
		stopping.Go(func() { failures[i] = worker.Stop(ctx, grace) })
	}
	stopping.Wait()
	return errors.Join(failures...)
}
