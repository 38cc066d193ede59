package stormdist

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// sumsFile has, in a version's folder, the SHA-256 of each of its files. No key has such a name.
const sumsFile = "@sums.json"

var sumShape = regexp.MustCompile(`^[0-9a-f]{64}$`)

// A version is a folder of the cache: one blob's contents, which all the topologies that use them share.
type version struct {
	// turn is a lock on the files and on verified, that a context can give up on.
	turn *semaphore.Weighted
	// verified is nil until the files have been read and found whole.
	verified snapshot
	// unusedSince is zero while the version is in use. It is guarded by the store's lock.
	unusedSince time.Time
}

func (s *Store) versionLocked(folder string) *version {
	if s.versions[folder] == nil {
		s.versions[folder] = &version{turn: semaphore.NewWeighted(1)}
	}
	return s.versions[folder]
}

// withVersion calls use while no other goroutine reads or writes a folder of the cache.
func (s *Store) withVersion(ctx context.Context, folder string, use func(v *version, dir string) error) error {
	s.mu.Lock()
	v := s.versionLocked(folder)
	s.mu.Unlock()
	if err := v.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer v.turn.Release(1)
	return use(v, filepath.Join(s.cache, folder))
}

func (s *Store) hasVersion(ctx context.Context, folder string) (isWhole bool) {
	_ = s.withVersion(ctx, folder, func(v *version, dir string) error {
		isWhole = v.isWhole(dir)
		return nil
	})
	return isWhole
}

// isWhole reads the files only if they no longer look as they did. What workers have added does not count.
func (v *version) isWhole(dir string) bool {
	if v.verified != nil && v.verified.holds() {
		return true
	}
	v.verified = nil
	sums, err := readSums(dir)
	if err != nil {
		return false
	}
	before := snapshotOf(dir, sums)
	for name, sum := range sums {
		if sumOf(filepath.Join(dir, name)) != sum {
			return false
		}
	}
	v.verified = before
	return true
}

func snapshotOf(dir string, sums map[string]string) snapshot {
	taken := snapshot{}
	taken.add(dir, sumsFile)
	taken.add(dir, slices.Collect(maps.Keys(sums))...)
	return taken
}

// obtainVersion downloads and unpacks a record's contents, unless the cache has them whole.
func (s *Store) obtainVersion(ctx context.Context, m blob.Mapping, record zkstate.Blob) error {
	return s.withVersion(ctx, m.FolderOf(record.SHA256), func(v *version, dir string) error {
		if v.isWhole(dir) {
			return nil
		}
		fresh, err := s.scratchPath()
		if err != nil {
			return err
		}
		defer s.remove(fresh)
		sums, err := s.buildVersion(ctx, m, record, fresh)
		if err != nil {
			return err
		}
		if ctx.Err() != nil { // the folder may have been swept, and be another topology's to write
			return context.Cause(ctx)
		}
		s.dropDamaged(dir)
		if err := s.moveIntoPlace(fresh, dir); err != nil {
			return err
		}
		v.verified = snapshotOf(dir, sums)
		return nil
	})
}

// buildVersion makes a version's folder at dir, and returns the SHA-256 of each file in it.
func (s *Store) buildVersion(ctx context.Context, m blob.Mapping, record zkstate.Blob, dir string) (map[string]string, error) {
	download := filepath.Join(dir, "@download")
	if err := s.downloadContents(ctx, record, download); err != nil {
		return nil, err
	}
	if err := m.Install(ctx, download, filepath.Join(dir, m.Key), blob.DefaultLimits); err != nil {
		return nil, err
	}
	s.remove(download)
	sums := map[string]string{m.Key: record.SHA256}
	if m.Unpacks() {
		var err error
		sums, err = sumsBelow(dir)
		if err != nil {
			return nil, err
		}
	}
	return sums, writeSums(dir, sums)
}

func (s *Store) downloadContents(ctx context.Context, record zkstate.Blob, path string) error {
	file := wantedFile{
		key: thriftapi.ContentsPrefix + thriftapi.BlobKey(record.Folder, zkstate.BlobFile),
		sum: record.SHA256, path: path, remedy: "storm blobstore update",
	}
	var failures []error
	for _, source := range s.sources(ctx) {
		err := s.download(source, file)
		if err == nil {
			return nil
		}
		failures = append(failures, err)
	}
	return fmt.Errorf("no nimbus could give its contents: %w", errors.Join(failures...))
}

func sumsBelow(dir string) (map[string]string, error) {
	sums := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		name, err := filepath.Rel(dir, path)
		sums[name] = sumOf(path)
		return err
	})
	return sums, err
}

// A summedFile is an entry of sumsFile. Its name is bytes, since an archive's names need not be UTF-8.
type summedFile struct {
	Name   []byte `json:"name"`
	SHA256 string `json:"sha256"`
}

func writeSums(dir string, sums map[string]string) error {
	files := []summedFile{}
	for name, sum := range sums {
		files = append(files, summedFile{[]byte(name), sum})
	}
	text, err := json.Marshal(files)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, sumsFile), text, 0o444)
}

func readSums(dir string) (map[string]string, error) {
	text, err := os.ReadFile(filepath.Join(dir, sumsFile))
	if err != nil {
		return nil, err
	}
	var files []summedFile
	err = json.Unmarshal(text, &files)
	sums := make(map[string]string, len(files))
	for _, file := range files {
		sums[string(file.Name)] = file.SHA256
	}
	return sums, err
}
