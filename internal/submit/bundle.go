package submit

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/galestream/gale/internal/bundle"
)

// Code says what a topology's bundle is made from. It is a [Program], a [Folder] or an [Archive].
type Code interface {
	// pack returns the path of a bundle for supervisors of these platforms, of which none may be known.
	// What has to be made is made in scratch.
	pack(ctx context.Context, platforms []string, scratch string) (string, error)
}

// An Archive is the path of a jar or a zip, which is uploaded as it is.
type Archive string

func (a Archive) pack(context.Context, []string, string) (string, error) { return string(a), nil }

// A Folder is uploaded as resources/, with no program. If it is "", the bundle is empty.
type Folder string

func (f Folder) pack(_ context.Context, _ []string, scratch string) (string, error) {
	path := filepath.Join(scratch, "resources.zip")
	if err := bundle.Pack(path, bundle.Contents{Resources: string(f)}); err != nil {
		return "", fmt.Errorf("cannot pack the folder: %w", err)
	}
	return path, nil
}

// A Program is Go code.
type Program struct {
	// Jar is a bundle, an executable or a package folder. If it is "", the running program is bundled.
	Jar string
	// Running is the source of the running program, or nil if that is not on this machine.
	Running *bundle.Source
}

func (p Program) pack(ctx context.Context, platforms []string, scratch string) (string, error) {
	var kind bundle.Kind
	var err error
	if p.Jar != "" {
		if kind, err = bundle.KindOf(p.Jar); err != nil {
			return "", fmt.Errorf("storm.jar: %w", err)
		}
	}
	targets := platforms
	if len(targets) == 0 {
		targets = bundle.LikelyPlatforms()
	}
	path := filepath.Join(scratch, "bundle.zip")
	switch kind {
	case bundle.Archive:
		path = p.Jar
	case bundle.Bare:
		err = packExecutable(path, p.Jar)
	case bundle.Folder:
		err = bundle.Build(ctx, path, bundle.Source{Dir: p.Jar}, targets...)
	default:
		err = packSelf(ctx, path, p.Running, targets)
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
