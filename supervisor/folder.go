package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/google/uuid"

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

type identity struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Host    string `json:"host"`
}

// supervisorID returns the id that the folder had before, if it can. Under another host name it makes a new one:
// assignments name the old host, and a copied disk image must not make two nodes one.
func (f folder) supervisorID(host string, log *slog.Logger) (string, error) {
	path := f.path(identityFile)
	var stored identity
	data, err := os.ReadFile(path)
	if err == nil {
		err = errors.Join(json.Unmarshal(data, &stored), uuid.Validate(stored.ID))
	}
	id := uuid.NewString()
	switch {
	case err == nil && stored.Host == host:
		return stored.ID, nil
	case err == nil:
		log.Warn("taking a new id, since this node's name has changed", "was", stored.Host, "now", host)
	default:
		if !errors.Is(err, fs.ErrNotExist) {
			log.Warn("replacing a damaged file", "file", path)
		}
		if former := f.workers().SupervisorID(); uuid.Validate(former) == nil {
			id = former
		}
	}
	return id, identity{identityVersion, id, host}.write(f)
}

func (i identity) write(to folder) error {
	data, err := json.Marshal(i)
	if err != nil {
		return err
	}
	return renameio.WriteFile(to.path(identityFile), data, 0o644, renameio.WithTempDir(string(to)))
}
