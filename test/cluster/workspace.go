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
	built map[string]func() (string, error)
}

// NewWorkspace makes an empty workspace.
func NewWorkspace() (*Workspace, error) {
	dir, err := os.MkdirTemp("", "gale-cluster-")
	return &Workspace{Dir: dir, built: map[string]func() (string, error){}}, err
}

// Build returns the static executable of one of Gale's main packages, such as "cmd/storm". It compiles each once.
func (w *Workspace) Build(ctx context.Context, pkg string) (string, error) {
	w.mu.Lock()
	if w.built[pkg] == nil {
		w.built[pkg] = sync.OnceValues(func() (string, error) { return w.compile(context.WithoutCancel(ctx), pkg) })
	}
	build := w.built[pkg]
	w.mu.Unlock()
	return build()
}

func (w *Workspace) compile(ctx context.Context, pkg string) (string, error) {
	executable := filepath.Join(w.Dir, "bin", path.Base(pkg))
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", executable, path.Join(module, pkg))
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return executable, openSources(ctx, pkg)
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
