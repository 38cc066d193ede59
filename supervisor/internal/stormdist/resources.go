package stormdist

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/launch"
)

// Resources returns the folder that a topology's resources are unpacked in.
func (s *Store) Resources(id string) string { return filepath.Join(s.dir, id, launch.ResourcesDir) }

// Occupy says that a worker runs in a held topology's folder, until vacate is called. The resources are its children's
// working folder, so meanwhile the store cannot tell damage from their work, and puts back only folders that are lost.
func (s *Store) Occupy(id string) (vacate func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.topologies[id]
	t.workers.Add(1)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		t.workers.Add(-1)
		if !t.isOccupied() {
			s.applyStagedLocked(t)
		}
	}
}

func (t *topology) isOccupied() bool { return t.workers.Load() > 0 }

// unpackResources mends dir, and reports whether all of it is now as the bundle has it.
func (s *Store) unpackResources(t *topology, jar *bundle.Bundle, dir string) (isWhole bool, _ error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		s.dropDamaged(dir)
		return true, s.restore(jar, dir, []string{"."}, isLost)
	}
	folders := foldersOf(jar)
	if i := slices.IndexFunc(folders, func(name string) bool { return !filepath.IsLocal(name) }); i >= 0 {
		return false, fmt.Errorf("the bundle's folder %q is outside its resources", folders[i])
	}
	if t.isOccupied() {
		return false, s.restore(jar, dir, folders, isLost)
	}
	for _, name := range append(folders, ".") {
		if err := s.makeDir(filepath.Join(dir, name)); err != nil {
			return false, err
		}
	}
	// Another slot's worker may start while the bundle is being read.
	err := s.restore(jar, dir, jar.ChangedResources(dir), func(string) bool { return !t.isOccupied() })
	return !t.isOccupied(), err
}

// restore puts the bundle's files or folders of the given names in dir, each if isDue holds for its path.
func (s *Store) restore(jar *bundle.Bundle, dir string, names []string, isDue func(path string) bool) error {
	if !slices.ContainsFunc(names, func(name string) bool { return isDue(filepath.Join(dir, name)) }) {
		return nil
	}
	fresh, err := s.scratchPath()
	if err != nil {
		return err
	}
	defer s.remove(fresh)
	if err := jar.ExtractResources(fresh); err != nil {
		return err
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if !isDue(path) {
			continue
		}
		s.dropDamaged(path)
		if err := s.moveIntoPlace(filepath.Join(fresh, name), path); err != nil {
			return err
		}
	}
	return nil
}

func isLost(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// foldersOf lists the folders below a bundle's resources, parents first, whether or not they have entries of their own.
func foldersOf(jar *bundle.Bundle) []string {
	files, entries := jar.Resources()
	for _, file := range files {
		entries = append(entries, filepath.Dir(file))
	}
	var folders []string
	for _, name := range entries {
		for ; name != filepath.Dir(name); name = filepath.Dir(name) {
			folders = append(folders, name)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
