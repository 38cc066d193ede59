package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/supervisor/internal/slot"
)

const (
	// lockPatience covers a predecessor that is just exiting.
	lockPatience    = time.Second
	lockRetry       = 20 * time.Millisecond
	identityVersion = 1

	lockFile     = "lock"
	identityFile = "identity.json"
	stateDir     = "state"
)

var errInUse = errors.New("another supervisor is using")

// A folder is {storm.local.dir}/supervisor, as an absolute path without links:
//
//	lock
//	identity.json
//	stormdist/{topology-id}/  the topology's three files, its executable and resources/; a later revision adds -r{n}
//	blobs/{version}/          a version of a blob, to which links in stormdist lead
//	workers/{port}/           a running worker's working folder
//	state/{name}/{state-id}/  files of checkpoints, which outlive their topology
//	tmp/                      what is half downloaded or half removed
type folder string

// locateFolder creates nothing.
func locateFolder(conf config.Config) (folder, error) {
	path, err := filepath.Abs(filepath.Join(config.LocalDir.Get(conf), "supervisor"))
	return folder(resolveLinks(path)), err
}

// resolveLinks resolves as much of an absolute path as exists.
func resolveLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolveLinks(parent), filepath.Base(path))
	}
	return path
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }
func (f folder) workers() slot.Dirs      { return slot.Dirs(f.path("workers")) }

// lock takes the folder until unlock is called or the process dies. Workers do not inherit the lock.
func (f folder) lock(ctx context.Context) (unlock func() error, err error) {
	lock := flock.New(f.path(lockFile))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockPatience)
	defer cancel()
	_, err = lock.TryLockContext(ctx, lockRetry)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w %s: stop it, or give this one its own %s", errInUse, f, config.LocalDir.Name)
	}
	return lock.Close, err
}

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
