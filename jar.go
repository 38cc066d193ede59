package gale

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/bundle"
)

// bundleFor returns the path of a bundle that runs on one of the supervisors' platforms, if any are known.
// It comes from jar, or from this program if jar is empty; what has to be made is made in scratch.
func (p *process) bundleFor(ctx context.Context, jar string, platforms []string, scratch string) (string, error) {
	if jar == "" && p.client != nil {
		jar = p.client.Jar
	}
	var kind bundle.Kind
	var err error
	if jar != "" {
		if kind, err = bundle.KindOf(jar); err != nil {
			return "", fmt.Errorf("storm.jar: %w", err)
		}
	}
	targets := platforms
	if len(targets) == 0 {
		targets = bundle.LikelyPlatforms()
	}
	path := filepath.Join(scratch, "bundle.zip")
	switch {
	case kind == bundle.Archive:
		path = jar
	case kind == bundle.Bare:
		err = packExecutable(path, jar)
	case kind == bundle.Folder && p.client != nil && jar == p.client.Jar:
		err = packSelf(ctx, path, &bundle.Source{Dir: jar}, targets)
	case kind == bundle.Folder:
		err = bundle.Build(ctx, path, bundle.Source{Dir: jar}, targets...)
	default:
		err = packSelf(ctx, path, p.source, targets)
	}
	if err != nil {
		return "", err
	}
	packed, err := bundle.Open(path)
	if err != nil {
		return "", err
	}
	defer packed.Close()
	return path, packed.CheckRunsOn(platforms...)
}

func packExecutable(path, executable string) error {
	inspected, err := bundle.Inspect(executable)
	if err != nil {
		return err
	}
	return packAsItIs(path, inspected, "")
}

func packAsItIs(path string, executable bundle.Executable, resources string) error {
	if executable.Dynamic {
		slog.Warn(bundle.DynamicWarning)
	}
	contents := bundle.Contents{Resources: resources}
	if err := contents.Add(executable); err != nil {
		return err
	}
	return bundle.Pack(path, contents)
}

// packSelf bundles the running program, and builds it from source, which may be nil, for the targets that it does not suit.
func packSelf(ctx context.Context, path string, source *bundle.Source, targets []string) error {
	running, err := os.Executable()
	if err != nil {
		return err
	}
	self, err := bundle.Inspect(running)
	if err != nil {
		return err
	}
	if source == nil {
		return packAsItIs(path, self, "")
	}
	contents := bundle.Contents{Resources: source.Resources()}
	isTarget := slices.Contains(targets, self.Platform)
	if isTarget && !self.Dynamic {
		if err := contents.Add(self); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(targets, func(target string) bool { return contents.Executables[target] == "" }) {
		slog.Info("Building the program statically for the supervisors", "source", source.Dir)
	}
	err = contents.AddBuilds(ctx, *source, targets, filepath.Dir(path))
	switch {
	case err == nil:
		return bundle.Pack(path, contents)
	case isTarget && ctx.Err() == nil:
		// It may need cgo, or there may be no go command here.
		slog.Warn("The build failed, so the running program is uploaded as it is: " + err.Error())
		return packAsItIs(path, self, contents.Resources)
	}
	return err
}

// findSource returns the source of this program, or nil if it is not here. It must be called below main.
func findSource() *bundle.Source {
	build, known := debug.ReadBuildInfo()
	file := mainFile()
	if _, err := os.Stat(file); err != nil || !known || !filepath.IsAbs(file) || strings.HasSuffix(build.Path, ".test") {
		return nil
	}
	source := &bundle.Source{Dir: filepath.Dir(file)}
	if build.Path == "command-line-arguments" {
		source.File = filepath.Base(file)
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "-tags":
			source.Tags = setting.Value
		case "-ldflags":
			source.LinkFlags = setting.Value
		}
	}
	return source
}

// mainFile returns the file that held func main when the program was built.
func mainFile() string {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for {
		frame, more := frames.Next()
		if frame.Function == "main.main" {
			return frame.File
		} else if !more {
			return ""
		}
	}
}
