package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/supervisor/internal/dirs"
)

// A tenancy is a running supervisor's hold on its folder. It puts back the folder, the lock and the identity if they
// are lost, so that no second supervisor moves in, and the next one has the same id.
type tenancy struct {
	home folder
	log  *slog.Logger
	// identity must be set before [tenancy.keep] is called.
	identity identity

	unlock func() error
	// locked is the file that the lock is on, which need no longer be the one at its path.
	locked fs.FileInfo

	watch   wait.HangWatch
	problem atomic.Pointer[error]
}

// takeFolder creates and locks a supervisor's folder. The caller must call [tenancy.end].
func takeFolder(ctx context.Context, conf config.Config, log *slog.Logger) (*tenancy, error) {
	home, err := locateFolder(conf)
	if err != nil {
		return nil, err
	}
	if err := config.CheckNotStorms(string(home)); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(string(home), 0o755); err != nil {
		return nil, config.Unwritable(config.LocalDir, err)
	}
	home.closeToOthers(log)
	t := &tenancy{home: home, log: log, unlock: func() error { return nil }}
	return t, t.keepLock(ctx)
}

func (t *tenancy) end() { _ = t.unlock() } // nothing was written

// keep mends the folder at each interval, until ctx ends.
func (t *tenancy) keep(ctx context.Context, interval time.Duration) {
	ticks := time.Tick(interval)
	for {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		t.watch.Progress()
		err := t.mend(ctx)
		if err != nil && t.health() == nil {
			t.log.Error("cannot restore the supervisor's folder; will keep trying", "error", err)
		}
		t.problem.Store(&err)
		t.watch.Rest()
	}
}

// health says why the folder could not be mended, if it could not.
func (t *tenancy) health() error {
	if problem := t.problem.Load(); problem != nil && *problem != nil {
		return fmt.Errorf("cannot use its folder in %s: %w", config.LocalDir.Name, *problem)
	}
	return nil
}

func (t *tenancy) mend(ctx context.Context) error {
	if err := dirs.MakeRoot(string(t.home)); err != nil {
		return err
	}
	if err := unix.Access(string(t.home), unix.W_OK); err != nil {
		return fmt.Errorf("writing to %s: %w", t.home, err)
	}
	if err := t.keepLock(ctx); err != nil {
		return err
	}
	return t.keepIdentity()
}

func (t *tenancy) keepLock(ctx context.Context) error {
	path := t.home.path(lockFile)
	current, err := os.Stat(path)
	if err == nil && os.SameFile(current, t.locked) {
		return nil
	}
	if err == nil && !current.Mode().IsRegular() {
		_ = os.RemoveAll(path) // failing that, locking says why
	}
	unlock, err := t.home.lock(ctx)
	if err != nil {
		return err
	}
	t.end()
	t.unlock = unlock
	t.locked, _ = os.Stat(path) // if it has gone again, the next turn locks it again
	return nil
}

func (t *tenancy) keepIdentity() error {
	path := t.home.path(identityFile)
	if t.identity.isAt(path) {
		return nil
	}
	if err := errors.Join(os.RemoveAll(path), t.identity.write(t.home)); err != nil {
		return err
	}
	t.log.Warn("restored the supervisor's identity", "file", path)
	return nil
}
