package stormdist

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/zkstate"
)

const (
	// lookupTimeout is how long ZooKeeper has to say which version of a blob is the newest.
	lookupTimeout = time.Second
	// A blob's files are looked at for damage at most once in checkInterval, and for at most one part in restPerCheck of the time.
	checkInterval = time.Second
	restPerCheck  = 100
	// longestRetry bounds the pause after a download that has failed.
	longestRetry = 10 * time.Second
)

// A Catalogue has the blobs' records. It is a [zkstate.Client].
type Catalogue interface {
	Blob(ctx context.Context, key string) (zkstate.Blob, error)
	RecordsChanged() <-chan struct{}
}

// BlobSetup is what a store needs for the blobs that topologies use.
type BlobSetup struct {
	Catalogue Catalogue
	// Retention is how long a version stays once no link leads to it.
	Retention time.Duration
	// Report adds to a topology's errors. It must not block.
	Report func(topologyID, text string)
}

// A mount is one blob of a held topology: a link in the topology's folder that leads to a version in the cache.
type mount struct {
	blob.Mapping
	link  string
	owner *topology
	// turn is a lock on refreshing, and on refused, that a context can give up on.
	turn *semaphore.Weighted
	// refused is why the contents with the SHA-256 refusedSum cannot be unpacked.
	refused    error
	refusedSum string

	// These name folders of the cache, and are guarded by the store's lock. The link leads to linked, and is to lead to
	// staged once the workers have stopped. wanted is that of the newest version, which may still be on its way.
	linked, staged, wanted string
}

// fetchBlobs gives a topology whose own files are whole the newest version of each of its blobs, and keeps them so from
// then on. Where the newest cannot be had, one that is here will do. It waits for the workers that must stop for one.
func (s *Store) fetchBlobs(ctx context.Context, id string) error {
	t := s.held(id)
	mounts, err := s.mountsOf(id, t)
	if err != nil {
		return err
	}
	for _, m := range mounts {
		err := s.refresh(ctx, m)
		if err != nil && !s.isUsable(ctx, m) {
			return fmt.Errorf("the blob %q: %w", m.Key, err)
		}
	}
	s.mu.Lock()
	upToDate := t.upToDate
	s.mu.Unlock()
	select {
	case <-upToDate:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// mountsOf returns a topology's blobs. The first time, it reads the map and starts to follow each.
func (s *Store) mountsOf(id string, t *topology) ([]*mount, error) {
	s.mu.Lock()
	mounts := t.mounts
	s.mu.Unlock()
	if mounts != nil {
		return mounts, nil
	}
	dir := filepath.Join(s.dir, id)
	if !isRegular(filepath.Join(dir, launch.ConfFile)) {
		return nil, fmt.Errorf("%s has just been damaged", launch.ConfFile)
	}
	conf, err := launch.ReadStored(dir, launch.ConfFile, config.DecodeStored)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.mounts != nil {
		return t.mounts, nil
	}
	t.mounts = []*mount{}
	for _, mapping := range config.StoredBlobs(conf) {
		m := &mount{Mapping: mapping, link: filepath.Join(dir, mapping.LocalName), owner: t, turn: semaphore.NewWeighted(1)}
		if target, err := os.Readlink(m.link); err == nil { // an earlier supervisor's, which a worker may be using
			m.linked = blob.FolderIn(target)
		}
		t.mounts = append(t.mounts, m)
		s.background.Go(func() { s.follow(t.life, m, config.TopologyID.Get(conf)) })
	}
	return t.mounts, nil
}

// follow refreshes m whenever its blob is updated or its files are damaged, until ctx ends.
func (s *Store) follow(ctx context.Context, m *mount, topologyID string) {
	retries := backoff.NewExponentialBackOff()
	retries.MaxInterval = longestRetry
	var failures int
	for ctx.Err() == nil {
		record, _ := s.lookUp(ctx, m.Key) // refresh meets the same error
		began := time.Now()
		err := s.refresh(ctx, m)
		pause := min(checkInterval+restPerCheck*time.Since(began), time.Minute)
		switch {
		case err == nil:
			failures = 0
			retries.Reset()
		case ctx.Err() == nil && record.Exists():
			failures++
			pause = retries.NextBackOff()
			// One failure is usual: the next update may have removed the contents from nimbus.
			if failures == 2 {
				s.blobs.Report(topologyID, fmt.Sprintf("cannot get the newest version of the blob %q, so workers keep the one that they have: %v", m.Key, err))
			}
		}
		isUpdated := s.awaitUpdate(ctx, m.Key, record, pause)
		if isUpdated {
			failures = 0
			retries.Reset()
		}
	}
}

// awaitUpdate waits for at most limit, and reports whether a blob got other contents than known has.
func (s *Store) awaitUpdate(ctx context.Context, key string, known zkstate.Blob, limit time.Duration) bool {
	timeUp := time.After(limit)
	for {
		changed := s.blobs.Catalogue.RecordsChanged()
		record, err := s.lookUp(ctx, key)
		if err == nil && record.Folder != known.Folder {
			return true
		}
		select {
		case <-changed:
		case <-timeUp:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (s *Store) lookUp(ctx context.Context, key string) (zkstate.Blob, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	record, err := s.blobs.Catalogue.Blob(ctx, key)
	switch {
	case err != nil:
		return zkstate.Blob{}, err
	case !record.Exists():
		return zkstate.Blob{}, errors.New("the cluster does not have it: use `storm blobstore create`")
	case !sumShape.MatchString(record.SHA256): // it names a folder
		return zkstate.Blob{}, errors.New("its record is damaged: use `storm blobstore update`")
	}
	return record, nil
}

// refresh gets the newest version of m's blob into the cache, whole, and makes it the topology's.
func (s *Store) refresh(ctx context.Context, m *mount) error {
	if err := m.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.turn.Release(1)
	record, err := s.lookUp(ctx, m.Key)
	if err != nil {
		return err
	}
	if record.SHA256 == m.refusedSum {
		return m.refused
	}
	folder := m.FolderOf(record.SHA256)
	s.mu.Lock()
	m.wanted = folder
	s.mu.Unlock()

	err = s.obtainVersion(ctx, m.Mapping, record)
	if errors.Is(err, blob.ErrBadArchive) {
		m.refused, m.refusedSum = fmt.Errorf("%w. Mend it, and use `storm blobstore update`", err), record.SHA256
		return m.refused
	}
	if err != nil {
		return err
	}
	return s.adopt(m, folder)
}

// isUsable reports whether m's link leads to a version that is whole.
func (s *Store) isUsable(ctx context.Context, m *mount) bool {
	target, err := os.Readlink(m.link)
	folder := blob.FolderIn(target)
	return err == nil && ValidID(folder) && s.hasVersion(ctx, folder)
}
