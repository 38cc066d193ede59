package cluster

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"syscall"

	"github.com/galestream/gale/internal/testenv"
)

// ReleaseSource returns a folder with the files of a commit, which it takes from the repository's history.
func (w *Workspace) ReleaseSource(ctx context.Context, commit string) (string, error) {
	source := filepath.Join(w.Dir, "releases", commit, "source")
	return source, w.once(source, func() error { return export(context.WithoutCancel(ctx), commit, source) })
}

func export(ctx context.Context, commit, dir string) error {
	var complaint bytes.Buffer
	git := exec.CommandContext(ctx, "git", "-C", testenv.Root(), "archive", "--format=zip", commit)
	git.Stderr = &complaint
	archive, err := git.Output()
	if err != nil {
		return fmt.Errorf("reading commit %s needs git and a clone with the whole history: %w\n%s", commit, err, &complaint)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}

// BuildRelease is [Workspace.Build] for the package as it was at a commit.
func (w *Workspace) BuildRelease(ctx context.Context, commit, pkg string) (string, error) {
	source, err := w.ReleaseSource(ctx, commit)
	if err != nil {
		return "", err
	}
	executable := filepath.Join(w.Dir, "releases", commit, "bin", path.Base(pkg))
	return executable, w.once(executable, func() error { return compileIn(context.WithoutCancel(ctx), source, pkg, executable) })
}

// Upgrade restarts one daemon from another executable, as installing a package does, and waits until the cluster is
// whole again. The cluster's commands come from that executable too, from now on.
func (c *Cluster) Upgrade(ctx context.Context, node *Node, storm string) error {
	c.storm, node.storm = storm, storm
	if err := node.Restart(ctx, syscall.SIGTERM); err != nil {
		return err
	}
	return c.AwaitDaemons(ctx)
}
