package bundle

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/galestream/gale/internal/launch"
)

// An Executable is a Gale program on disk.
type Executable struct {
	Path, Platform string
	LaunchVersion  int
	// Dynamic is set if it needs the C library of the machine that built it, which a supervisor may lack.
	Dynamic bool
}

// DynamicWarning is for the user who bundles a dynamic executable.
const DynamicWarning = "The program is linked dynamically, so it runs only on supervisors with this machine's C library. " +
	"To run anywhere, build it with CGO_ENABLED=0."

// Inspect reads the executable at path, without running it, and refuses what is not a Gale program.
func Inspect(path string) (Executable, error) {
	if info, err := os.Stat(path); err != nil {
		return Executable{}, err
	} else if !info.Mode().IsRegular() || info.Size() > MaxBytes {
		return Executable{}, fmt.Errorf("%s is not a file of at most %d GiB", path, MaxBytes>>30)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return Executable{}, err
	}
	build, err := buildinfo.Read(bytes.NewReader(data))
	if err != nil {
		return Executable{}, fmt.Errorf("%s is not a Gale program: give a bundle, an executable built with Go, or a Go package folder", path)
	}
	version, stamped := launch.StampedVersion(data)
	if !stamped {
		return Executable{}, fmt.Errorf("%s is not a Gale program: its main calls neither gale.Main nor gale.Init", build.Path)
	}
	platform := setting(build, "GOOS") + "/" + setting(build, "GOARCH")
	return Executable{Path: path, Platform: platform, LaunchVersion: version, Dynamic: needsLoader(data)}, nil
}

// Add puts an executable into the contents.
func (c *Contents) Add(executable Executable) error {
	if other, taken := c.Executables[executable.Platform]; taken {
		return fmt.Errorf("%s and %s are both for %s: a bundle holds one program", other, executable.Path, executable.Platform)
	}
	if c.Executables == nil {
		c.Executables, c.LaunchVersion = map[string]string{}, executable.LaunchVersion
	}
	if executable.LaunchVersion != c.LaunchVersion {
		return fmt.Errorf("%s was built with another version of Gale than the other executables", executable.Path)
	}
	c.Executables[executable.Platform] = executable.Path
	return nil
}

func setting(build *debug.BuildInfo, key string) string {
	for _, s := range build.Settings {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// needsLoader is false for a Mac's executable, whose system library is on every Mac.
func needsLoader(executable []byte) bool {
	file, err := elf.NewFile(bytes.NewReader(executable))
	return err == nil && slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
