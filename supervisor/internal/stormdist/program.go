package stormdist

import (
	"path/filepath"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/release"
	"github.com/galestream/gale/thriftapi"
)

// executableFile is the bundle's program for this platform. Its name is what ps and top show.
const executableFile = "gale-worker"

// A Program is what runs a topology's workers.
type Program struct {
	// Dir is the topology's stormdist folder.
	Dir, Executable string
	// IsSupervisors says that Executable is this process's own, since the topology has no Go code.
	IsSupervisors bool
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
		program.IsSupervisors = true
		program.Executable, err = release.Executable()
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

// unpack extracts whatever is missing or differs from the bundle, and reports whether that included every resource.
func (s *Store) unpack(t *topology, dir string) (isWhole bool, _ error) {
	jar, err := bundle.Open(filepath.Join(dir, launch.JarFile))
	if err != nil {
		return false, err
	}
	defer jar.Close()
	hasGo, err := hasGoCode(dir)
	if err != nil {
		return false, err
	}
	if executable := filepath.Join(dir, executableFile); hasGo && !jar.ExecutableIsAt(bundle.HostPlatform, executable) {
		s.dropDamaged(executable)
		if err := jar.ExtractExecutable(bundle.HostPlatform, executable); err != nil {
			return false, err
		}
	}
	return s.unpackResources(t, jar, filepath.Join(dir, launch.ResourcesDir))
}
