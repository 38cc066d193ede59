package stormdist

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/thriftapi"
)

// Fetch makes a held topology ready to run: it downloads the files that are missing or do not have the given SHA-256,
// and unpacks the bundle. With the files whole it needs no nimbus, and unless recheck is set it reads them only once.
func (s *Store) Fetch(ctx context.Context, id string, sums map[string]string, recheck bool) error {
	s.mu.Lock()
	t := s.topologies[id]
	s.mu.Unlock()
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if t.verified != nil && maps.Equal(t.verified, sums) && !recheck {
		return nil
	}
	t.verified = nil
	if err := s.downloadMissing(ctx, id, sums); err != nil {
		return err
	}
	if err := s.unpack(filepath.Join(s.dir, id)); err != nil {
		return err
	}
	t.verified = sums
	return nil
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
		if err := s.download(sources[0], id, missing[0], sums[missing[0]]); err != nil {
			failures, sources = append(failures, fmt.Errorf("downloading %s: %w", missing[0], err)), sources[1:]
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
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn("replacing a damaged file", "file", path)
		s.remove(path)
	}
}

func (s *Store) download(from Source, id, name, wantSum string) error {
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
	if err := errors.Join(from(thriftapi.BlobKey(id, name), io.MultiWriter(file, hash)), file.Close()); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != wantSum {
		return fmt.Errorf("nimbus's copy has the SHA-256 %s, and not the assignment's %s: start a nimbus that has a sound one, or use `storm jar --replace`", sum, wantSum)
	}
	return moveIntoPlace(partial, filepath.Join(s.dir, id, name))
}

func moveIntoPlace(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.Rename(from, to)
}
