package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
)

const module = "github.com/galestream/gale"

// A Workspace is a temporary folder that holds the programs under test and the clusters that run them.
// Whatever runs from it ends when it is closed.
type Workspace struct {
	Dir string

	mu    sync.Mutex
	built map[string]func() error
}

// NewWorkspace makes an empty workspace.
func NewWorkspace() (*Workspace, error) {
	dir, err := os.MkdirTemp("", "gale-cluster-")
	return &Workspace{Dir: dir, built: map[string]func() error{}}, err
}

// Build returns the static executable of one of Gale's main packages, such as "cmd/storm". It compiles each once.
func (w *Workspace) Build(ctx context.Context, pkg string) (string, error) {
	executable := filepath.Join(w.Dir, "bin", path.Base(pkg))
	return executable, w.once(executable, func() error { return compile(context.WithoutCancel(ctx), pkg, executable) })
}

// once makes a file unless that has been tried, and returns how it went.
func (w *Workspace) once(file string, create func() error) error {
	w.mu.Lock()
	if w.built[file] == nil {
		w.built[file] = sync.OnceValue(create)
	}
	result := w.built[file]
	w.mu.Unlock()
	return result()
}

func compile(ctx context.Context, pkg, executable string, flags ...string) error {
	if err := compileIn(ctx, "", pkg, executable, flags...); err != nil {
		return err
	}
	return openSources(ctx, pkg)
}

// compileIn builds pkg from the module that holds dir.
func compileIn(ctx context.Context, dir, pkg, executable string, flags ...string) error {
	args := append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", executable}, flags...)
	build := exec.CommandContext(ctx, "go", append(args, path.Join(module, pkg))...)
	build.Dir = dir
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return nil
}

// openSources opens each of Gale's folders that pkg is built from. That is how go test learns what a cached result
// depends on: otherwise a changed daemon would pass on the strength of an earlier run.
func openSources(ctx context.Context, pkg string) error {
	const ownFolders = `{{if and .Module .Module.Main}}{{.Dir}}{{end}}`
	folders, err := exec.CommandContext(ctx, "go", "list", "-deps", "-buildvcs=false", "-f", ownFolders, path.Join(module, pkg)).Output()
	if err != nil {
		return fmt.Errorf("listing the sources of %s: %w", pkg, err)
	}
	for folder := range strings.Lines(string(folders)) {
		if _, err := os.ReadDir(strings.TrimSuffix(folder, "\n")); err != nil {
			return err
		}
	}
	return nil
}

// Close kills what still runs from the workspace, and removes it.
func (w *Workspace) Close() error {
	return errors.Join(KillAll(w.Dir), os.RemoveAll(w.Dir))
}
