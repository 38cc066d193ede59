package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/galestream/gale/internal/launch"
)

// A Source is a main package that the go command can build.
type Source struct {
	Dir string
	// File, if set, is the file of Dir that holds func main, in a program that was built as go run FILE... does.
	File string
	// Tags and LinkFlags are the values of go build's -tags and -ldflags.
	Tags, LinkFlags string
}

// Resources returns the package's resources folder, or "" if it has none.
func (s Source) Resources() string {
	dir := filepath.Join(s.Dir, launch.ResourcesDir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return ""
	}
	return dir
}

// Build compiles a static executable for platform into the folder scratch.
func (s Source) Build(ctx context.Context, platform, scratch string) (Executable, error) {
	if !platformForm.MatchString(platform) {
		return Executable{}, fmt.Errorf("%q is not a platform: write GOOS/GOARCH, such as linux/arm64", platform)
	}
	goos, goarch, _ := strings.Cut(platform, "/")
	dir, err := filepath.Abs(s.Dir)
	if err != nil {
		return Executable{}, err
	}
	// The program is named after its folder, since that name shows in its --help.
	path, err := filepath.Abs(filepath.Join(scratch, goos+"-"+goarch, filepath.Base(dir)))
	if err != nil {
		return Executable{}, err
	}
	// Debugging symbols are a third of the upload, and stack traces do not need them.
	arguments := []string{"build", "-buildmode=exe", "-buildvcs=false", "-ldflags=-s -w " + s.LinkFlags, "-o", path}
	if s.Tags != "" {
		arguments = append(arguments, "-tags="+s.Tags)
	}
	command := exec.CommandContext(ctx, "go", append(arguments, "./"+s.File)...)
	command.Dir = dir
	command.Env = append(command.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	output, err := command.CombinedOutput()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return Executable{}, fmt.Errorf("building %s needs the go command: install Go, or use a bundle that was built elsewhere", s.Dir)
	case err != nil && s.File != "":
		s.File = "" // it came with other files, which the folder holds
		return s.Build(ctx, platform, scratch)
	case err != nil:
		return Executable{}, fmt.Errorf("building %s for %s: %w\n%s", s.Dir, platform, err, bytes.TrimSpace(output))
	}
	return Inspect(path)
}

// Build compiles source for each of platforms, and packs the executables with its resources into a bundle at path.
func Build(ctx context.Context, path string, source Source, platforms ...string) error {
	scratch, err := os.MkdirTemp("", "gale-build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	contents := Contents{Resources: source.Resources()}
	if err := contents.AddBuilds(ctx, source, platforms, scratch); err != nil {
		return err
	}
	return Pack(path, contents)
}

// AddBuilds compiles source, into the folder scratch, for those of platforms that the contents lack.
func (c *Contents) AddBuilds(ctx context.Context, source Source, platforms []string, scratch string) error {
	for _, platform := range platforms {
		if c.Executables[platform] != "" {
			continue
		}
		executable, err := source.Build(ctx, platform, scratch)
		if err != nil {
			return err
		}
		if err := c.Add(executable); err != nil {
			return err
		}
	}
	return nil
}
