package stormdist

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/thriftapi"
)

// executableFile is the bundle's program for this platform. Its name is what ps and top show.
const executableFile = "gale-worker"

// A Program is what runs a topology's workers.
type Program struct {
	// Dir is the topology's stormdist folder.
	Dir, Executable string
	// LaunchVersion is the contract that Executable speaks, which may be older than ours.
	LaunchVersion int
	Environment   map[string]string
	MemoryMB      float64
}

// Program reads how to start a worker from files that have been fetched, by this process or an earlier one.
func (s *Store) Program(id string) (Program, error) {
	dir := filepath.Join(s.dir, id)
	conf, err := launch.ReadStored(dir, launch.ConfFile, config.DecodeStored)
	if err != nil {
		return Program{}, err
	}
	program := Program{Dir: dir, LaunchVersion: launch.Version, Environment: config.Environment.Get(conf), MemoryMB: config.WorkerMemoryMB.Get(conf)}
	hasGo, err := hasGoCode(dir)
	if err != nil {
		return Program{}, err
	}
	if !hasGo {
		program.Executable, err = os.Executable()
		return program, err
	}
	jar, err := bundle.Open(filepath.Join(dir, launch.JarFile))
	if err != nil {
		return Program{}, err
	}
	program.Executable, program.LaunchVersion = filepath.Join(dir, executableFile), jar.LaunchVersion
	return program, jar.Close()
}

// hasGoCode is false for a topology of shell components alone, whose worker is the storm binary itself.
func hasGoCode(dir string) (bool, error) {
	t, err := launch.ReadStored(dir, launch.CodeFile, thriftapi.DecodeCode)
	if err != nil {
		return false, err
	}
	return t.NeedsProgram(), nil
}

// unpack extracts whatever is missing or differs from the bundle.
func (s *Store) unpack(dir string) error {
	jar, err := bundle.Open(filepath.Join(dir, launch.JarFile))
	if err != nil {
		return err
	}
	defer jar.Close()
	hasGo, err := hasGoCode(dir)
	if err != nil {
		return err
	}
	if executable := filepath.Join(dir, executableFile); hasGo && !jar.ExecutableIsAt(bundle.HostPlatform, executable) {
		s.dropDamaged(executable)
		if err := jar.ExtractExecutable(bundle.HostPlatform, executable); err != nil {
			return err
		}
	}
	return s.unpackResources(jar, filepath.Join(dir, launch.ResourcesDir))
}

// unpackResources repairs file by file, since other workers of the topology may be running in the folder.
func (s *Store) unpackResources(jar *bundle.Bundle, dir string) error {
	info, err := os.Stat(dir)
	exists := err == nil && info.IsDir()
	if exists {
		if err := s.makeResourceFolders(jar, dir); err != nil {
			return err
		}
	}
	changed := jar.ChangedResources(dir)
	if exists && len(changed) == 0 {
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
	if !exists {
		s.dropDamaged(dir)
		return s.moveIntoPlace(fresh, dir)
	}
	for _, name := range changed {
		s.dropDamaged(filepath.Join(dir, name))
		if err := s.moveIntoPlace(filepath.Join(fresh, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// makeResourceFolders puts back the folders that no file would bring with it.
func (s *Store) makeResourceFolders(jar *bundle.Bundle, dir string) error {
	_, folders := jar.Resources()
	for _, name := range append(folders, ".") {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the bundle's folder %q is outside its resources", name)
		}
		if err := s.makeDir(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// Resources returns the folder that a topology's resources are unpacked in.
func (s *Store) Resources(id string) string { return filepath.Join(s.dir, id, launch.ResourcesDir) }
