// Package scaffold writes the project that storm new starts people with.
package scaffold

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// Gale is the module that a project depends on.
const Gale = "github.com/galestream/gale"

// goVersion is the oldest Go that Gale builds with.
const goVersion = "1.26.0"

// A Starter is a kind of project. It names the folder that has the project's code.
type Starter string

// The starters.
const (
	SpoutsAndBolts Starter = "starter"
	Streams        Starter = "streamstarter"
)

//go:embed starter/*.go streamstarter/*.go
var starters embed.FS

func (s Starter) files() (map[string][]byte, error) {
	program, programErr := starters.ReadFile(string(s) + "/main.go")
	test, testErr := starters.ReadFile(string(s) + "/main_test.go")
	return map[string][]byte{"main.go": program, "main_test.go": test}, errors.Join(programErr, testErr)
}

// Write makes a project in dir, and returns the names of its files. It overwrites nothing.
// Given the folder of a clone of Gale, the project builds as it stands.
func Write(ctx context.Context, starter Starter, dir, clone string) ([]string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	files, err := starter.files()
	if err != nil {
		return nil, err
	}
	module := new(modfile.File)
	if err := errors.Join(module.AddModuleStmt(modulePath(dir)), module.AddGoStmt(goVersion)); err != nil {
		return nil, err
	}
	if clone != "" {
		if files["go.sum"], err = dependOn(ctx, clone, module); err != nil {
			return nil, err
		}
	}
	files["go.mod"] = modfile.Format(module.Syntax)

	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return nil, fmt.Errorf("%s already exists, so nothing was written: choose a new folder", filepath.Join(dir, name))
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), files[name], 0o644); err != nil {
			return nil, err
		}
	}
	return names, nil
}

var unfit = regexp.MustCompile(`[^a-z0-9]+`)

// modulePath is valid whatever the folder is called. Its domain keeps it clear of the standard library's packages.
func modulePath(dir string) string {
	name := strings.Trim(unfit.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-"), "-")
	return "example.com/" + cmp.Or(name, "topology")
}

// dependOn has module require the clone and the modules that a topology can link through it, and returns their checksums.
func dependOn(ctx context.Context, clone string, module *modfile.File) (sums []byte, err error) {
	if clone, err = filepath.Abs(clone); err != nil {
		return nil, err
	}
	gale, err := readGaleModule(filepath.Join(clone, "go.mod"))
	if err != nil {
		return nil, fmt.Errorf("--gale must name the folder of a clone of Gale: %w", err)
	}
	linked, err := linkedModules(ctx, clone)
	if err != nil {
		return nil, err
	}
	module.AddNewRequire(Gale, "v0.0.0", false)
	for _, required := range gale.Require {
		if linked[required.Mod.Path] {
			module.AddNewRequire(required.Mod.Path, required.Mod.Version, true)
		}
	}
	if err := module.AddReplace(Gale, "", clone, ""); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(clone, "go.sum"))
}

func readGaleModule(path string) (*modfile.File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if found := modfile.ModulePath(text); found != Gale {
		return nil, fmt.Errorf("%s is that of the module %q", path, found)
	}
	return modfile.Parse(path, text, nil)
}
