package stormdist

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/thriftapi"
)

// Fetch makes a held topology ready to run: it downloads the files that are missing or do not have the given SHA-256,
// and unpacks the bundle. With the files whole it needs no nimbus. Unless recheck is set, it does not read files that it
// has found whole and that have not [Store.Changed] since. [Store.Occupy] limits what it does to the resources.
// It then gets the topology's blobs.
func (s *Store) Fetch(ctx context.Context, id string, sums map[string]string, recheck bool) error {
	if err := s.fetchFiles(ctx, id, sums, recheck); err != nil {
		return err
	}
	return s.fetchBlobs(ctx, id)
}

func (s *Store) fetchFiles(ctx context.Context, id string, sums map[string]string, recheck bool) error {
	t := s.held(id)
	if err := t.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.lock.Release(1)
	if v := t.verified.Load(); !recheck && v.holdsFor(t) && maps.Equal(v.sums, sums) {
		return nil
	}
	t.verified.Store(nil)
	dir := filepath.Join(s.dir, id)
	if err := s.makeDir(dir); err != nil {
		return err
	}
	// Taken before the files are read, the snapshots cannot vouch for damage that comes while they are.
	essentials, resources := takeSnapshots(dir)
	if err := s.downloadMissing(ctx, id, sums); err != nil {
		return err
	}
	isWhole, err := s.unpack(t, dir)
	if err != nil {
		return err
	}
	if !isWhole {
		resources = nil
	}
	if essentials.holds() { // or else something was written, and the next fetch reads it
		t.verified.Store(&verification{sums, essentials, resources})
	}
	return nil
}

// Changed reports whether a held topology's files may differ from those that [Store.Fetch] last read. That is so once
// after a fetch that had to write any. It reads no file, and does not wait for a fetch.
func (s *Store) Changed(id string) bool {
	t := s.held(id)
	return !t.verified.Load().holdsFor(t)
}

func (s *Store) held(id string) *topology {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.topologies[id]
}

func (s *Store) downloadMissing(ctx context.Context, id string, sums map[string]string) error {
	var missing []string
	for _, name := range []string{launch.CodeFile, launch.ConfFile, launch.JarFile} {
		if sums[name] == "" {
			return fmt.Errorf("the assignment gives no SHA-256 for %s", name)
		}
		if path := filepath.Join(s.dir, id, name); sumOf(path) != sums[name] {
			s.dropDamaged(path)
			missing = append(missing, name)
		}
	}
	if missing == nil {
		return nil
	}
	sources := s.sources(ctx)
	var failures []error
	for len(missing) > 0 && len(sources) > 0 {
		name := missing[0]
		file := wantedFile{key: thriftapi.BlobKey(id, name), sum: sums[name], path: filepath.Join(s.dir, id, name), remedy: "storm jar --replace"}
		if err := s.download(sources[0], file); err != nil {
			failures, sources = append(failures, fmt.Errorf("downloading %s: %w", name, err)), sources[1:]
		} else {
			missing = missing[1:]
		}
	}
	if len(missing) > 0 {
		return errors.Join(failures...)
	}
	return nil
}

// sumOf returns "" for a file that cannot be read.
func sumOf(path string) string {
	if !isRegular(path) {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// dropDamaged removes a file that is not what it should be, so that it is warned of once however long repair takes.
func (s *Store) dropDamaged(path string) {
	if _, err := os.Lstat(path); err == nil {
		s.log.Warn("replacing a damaged file", "file", path)
		s.remove(path)
	}
}

// A wantedFile is one that nimbus serves under key, and that belongs at path if it has the SHA-256 sum.
type wantedFile struct {
	key, sum, path string
	// remedy is the command that stores it anew.
	remedy string
}

func (s *Store) download(from Source, wanted wantedFile) error {
	partial, err := s.scratchPath()
	if err != nil {
		return err
	}
	file, err := os.Create(partial)
	if err != nil {
		return err
	}
	defer s.remove(partial)
	hash := sha256.New()
	if err := errors.Join(from(wanted.key, io.MultiWriter(file, hash)), file.Close()); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != wanted.sum {
		return fmt.Errorf("nimbus's copy has the SHA-256 %s, and not the recorded %s: start a nimbus that has a sound one, or use `%s`", sum, wanted.sum, wanted.remedy)
	}
	return s.moveIntoPlace(partial, wanted.path)
}

func (s *Store) moveIntoPlace(from, to string) error {
	if err := s.makeDir(filepath.Dir(to)); err != nil {
		return err
	}
	return os.Rename(from, to)
}
