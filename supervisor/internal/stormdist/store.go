// Package stormdist keeps a supervisor's copies of its topologies' files, and of the blobs that those use. They are a cache: each is checked before it
// is trusted, and can be had again, so none is synced to disk.
package stormdist

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/galestream/gale/supervisor/internal/dirs"
)

// A Store is the folder stormdist. A topology's files stay there while anyone holds them.
type Store struct {
	// folder is the supervisor's, and holds the other three.
	folder, dir, cache, scratch string
	blobs                       BlobSetup
	sources                     func(context.Context) []Source
	log                         *slog.Logger
	// background has the removals, and the goroutines that follow blobs. Those end with life.
	background sync.WaitGroup
	life       context.Context
	end        context.CancelFunc

	mu         sync.Mutex
	topologies map[string]*topology
	// versions are by folder of the cache.
	versions map[string]*version
}

// A Source is one nimbus: it downloads the file that a blob key names.
type Source func(key string, w io.Writer) error

type topology struct {
	holds int
	// workers counts those that run in the folder.
	workers atomic.Int64
	// lock guards the files, and the writing of verified. It is a semaphore, so that a context can give up on it.
	lock *semaphore.Weighted
	// verified is nil until the files have been read and found whole.
	verified atomic.Pointer[verification]
	// life ends when nobody holds the topology.
	life context.Context
	end  context.CancelFunc

	// The rest is guarded by the store's lock.
	// mounts is nil until the map of blobs has been read.
	mounts []*mount
	// outdated is closed while a blob's new version waits for the workers to stop, and upToDate is closed otherwise.
	outdated, upToDate chan struct{}
	isOutdated         bool
}

func (s *Store) newTopology() *topology {
	t := &topology{lock: semaphore.NewWeighted(1), outdated: make(chan struct{}), upToDate: make(chan struct{})}
	t.life, t.end = context.WithCancel(s.life)
	close(t.upToDate)
	return t
}

// A verification says that the files had these sums when they looked like this.
type verification struct {
	sums map[string]string
	// essentials are mended at any time, and resources only while no worker runs. Those are nil if they were not read.
	essentials, resources snapshot
}

// holdsFor reports whether a fetch would find nothing that it may mend.
func (v *verification) holdsFor(t *topology) bool {
	if v == nil || !v.essentials.holds() {
		return false
	}
	return t.isOccupied() || v.resources != nil && v.resources.holds()
}

// Open opens the store in a supervisor's folder. It returns the ids of the topologies there, which the caller now holds.
func Open(folder string, sources func(context.Context) []Source, blobs BlobSetup, log *slog.Logger) (*Store, []string, error) {
	s := &Store{
		folder: folder, dir: filepath.Join(folder, "stormdist"), scratch: filepath.Join(folder, "tmp"),
		cache: filepath.Join(folder, "blobs"), blobs: blobs, versions: map[string]*version{},
		sources: sources, log: log, topologies: map[string]*topology{},
	}
	s.life, s.end = context.WithCancel(context.Background())
	if err := errors.Join(os.RemoveAll(s.scratch), s.makeDir(s.dir)); err != nil {
		return nil, nil, err
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, nil, err
	}
	var ids []string
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	s.Hold(ids...)
	return s, ids, nil
}

// Close stops following blobs, and waits for removals under way. What is still held stays.
func (s *Store) Close() {
	s.end()
	s.background.Wait()
}

// ValidID reports whether id can name a folder of the store. The other methods assume that it can.
func ValidID(id string) bool {
	return filepath.IsLocal(id) && filepath.Base(id) == id && id != "."
}

// Hold keeps the topologies' files until a matching [Store.Release].
func (s *Store) Hold(ids ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if s.topologies[id] == nil {
			s.topologies[id] = s.newTopology()
		}
		s.topologies[id].holds++
	}
}

// Release removes the files of the topologies that nobody else holds. It does not wait for the disk to be freed.
func (s *Store) Release(ids ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		s.topologies[id].holds--
		if s.topologies[id].holds == 0 {
			s.topologies[id].end()
			delete(s.topologies, id)
			s.discard(filepath.Join(s.dir, id))
		}
	}
}

// discard moves path out of the way at once, so that its name can be used again, and deletes it at leisure.
func (s *Store) discard(path string) {
	trash, err := s.scratchPath()
	if err == nil {
		err = os.Rename(path, trash)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err != nil { // a full disk, perhaps, which is no reason to keep it
		s.remove(path)
		return
	}
	s.background.Go(func() { s.remove(trash) })
}

func (s *Store) remove(path string) {
	if err := os.RemoveAll(path); err != nil {
		s.log.Warn("cannot remove files that are no longer needed", "error", err)
	}
}

// scratchPath returns an unused path on the store's disk.
func (s *Store) scratchPath() (string, error) {
	return filepath.Join(s.scratch, rand.Text()), s.makeDir(s.scratch)
}

func (s *Store) makeDir(path string) error { return dirs.Make(s.folder, path) }
