package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/worker/internal/engine"
)

// sourcePoll is how often local mode looks at the blobs' files. One counts as updated once two looks agree, so that a
// file which is being written is left alone.
const sourcePoll = 100 * time.Millisecond

// localBlobs does for local mode what the blob store and a supervisor do. Each blob is a file in one folder, named after
// its key, and tasks get copies in a temporary folder.
type localBlobs struct {
	sources, dir string
	live         *blob.Live
	log          *slog.Logger
	mounts       []*localMount
	stopWatching context.CancelFunc
	watching     sync.WaitGroup
}

type localMount struct {
	blob.Mapping
	// seen is how the source looked last, and copied how it looked when it was last read.
	seen, copied fs.FileInfo
	// folders are those of its versions on disk, the present one last.
	folders []string
}

// openLocalBlobs gives plan the blobs in conf's map. It returns nil if there are none.
func openLocalBlobs(plan *program.Plan, conf config.Config, log *slog.Logger) (*localBlobs, error) {
	mappings := config.BlobMap.Get(conf)
	if len(mappings) == 0 {
		return nil, nil
	}
	dir, err := os.MkdirTemp("", "gale-blobs-")
	if err != nil {
		return nil, err
	}
	b := &localBlobs{sources: config.LocalBlobDir.Get(conf), dir: dir, live: new(blob.Live), log: log, stopWatching: func() {}}
	var failures []error
	for _, mapping := range mappings {
		m := &localMount{Mapping: mapping}
		b.mounts = append(b.mounts, m)
		failures = append(failures, b.load(m))
	}
	hasShell := slices.ContainsFunc(plan.Graph.Components, func(c graph.Component) bool { return c.Code.Language != graph.Go })
	if hasShell {
		failures = append(failures, b.moveResources(plan))
	}
	if err := errors.Join(failures...); err != nil {
		return nil, errors.Join(err, b.close())
	}
	plan.Blobs = b.live
	return b, nil
}

// moveResources has shell components run in a folder of links to the resources, where ../NAME is a blob as on a cluster.
func (b *localBlobs) moveResources(plan *program.Plan) error {
	original, err := filepath.Abs(engine.ResourcesOf(plan))
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(original)
	if err != nil {
		return err
	}
	plan.Resources = filepath.Join(b.dir, launch.ResourcesDir)
	failures := []error{os.Mkdir(plan.Resources, 0o750)}
	for _, entry := range entries {
		failures = append(failures, os.Symlink(filepath.Join(original, entry.Name()), filepath.Join(plan.Resources, entry.Name())))
	}
	return errors.Join(failures...)
}

// load makes the source's contents m's present version.
func (b *localBlobs) load(m *localMount) error {
	scratch, err := os.MkdirTemp(b.dir, ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	copied := filepath.Join(scratch, "@copy")
	sum, err := b.copySource(m, copied)
	if err != nil {
		return fmt.Errorf("the blob %q: %w. In local mode a blob is a file with its key's name, in the folder %s", m.Key, err, config.LocalBlobDir.Name)
	}
	// No local name starts with a dot.
	folder := filepath.Join(b.dir, "."+m.FolderOf(sum))
	if !slices.Contains(m.folders, folder) {
		if err := m.Install(context.Background(), copied, filepath.Join(scratch, m.Key), blob.DefaultLimits); err != nil {
			return fmt.Errorf("the blob %q: %w", m.Key, err)
		}
		if err := errors.Join(os.RemoveAll(copied), os.Rename(scratch, folder)); err != nil {
			return err
		}
	}
	m.folders = append(slices.DeleteFunc(m.folders, func(other string) bool { return other == folder }), folder)
	target := filepath.Join(folder, m.Key)
	if err := renameio.Symlink(target, filepath.Join(b.dir, m.LocalName)); err != nil {
		return err
	}
	b.live.Set(m.LocalName, target, blob.VersionOf(sum))
	if len(m.folders) <= 1+blob.SpareVersions {
		return nil
	}
	oldest := m.folders[0]
	m.folders = m.folders[1:]
	return os.RemoveAll(oldest)
}

func (b *localBlobs) copySource(m *localMount, path string) (sum string, _ error) {
	source, err := os.Open(filepath.Join(b.sources, m.Key))
	if err != nil {
		return "", err
	}
	defer source.Close()
	m.copied, err = source.Stat()
	if err != nil {
		return "", err
	}
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, digest), source)
	return hex.EncodeToString(digest.Sum(nil)), errors.Join(err, file.Close())
}

// watch follows the sources until [localBlobs.close].
func (b *localBlobs) watch() {
	ctx, stop := context.WithCancel(context.Background())
	b.stopWatching = stop
	b.watching.Go(func() {
		for wait.For(ctx, sourcePoll) == nil {
			for _, m := range b.mounts {
				b.reloadIfChanged(m)
			}
		}
	})
}

func (b *localBlobs) reloadIfChanged(m *localMount) {
	before := m.seen
	m.seen, _ = os.Stat(filepath.Join(b.sources, m.Key)) // an editor may be replacing it
	if !looksAlike(m.seen, before) || looksAlike(m.seen, m.copied) {
		return
	}
	m.copied = m.seen
	if m.WorkerRestart {
		b.log.Warn("a blob with workerRestart has changed, and local mode has no worker to restart: run the program again", "key", m.Key)
		return
	}
	if err := b.load(m); err != nil {
		b.log.Error("tasks keep the version of a blob that they have", "error", err)
	}
}

func looksAlike(a, b fs.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// close removes the copies. b may be nil.
func (b *localBlobs) close() error {
	if b == nil {
		return nil
	}
	b.stopWatching()
	b.watching.Wait()
	return os.RemoveAll(b.dir)
}

// ReloadBlob reads a blob's file again. It is for a topology that was opened with [LocalOptions.BlobsAreStill].
func (l *Local) ReloadBlob(key string) error {
	if l.blobs != nil {
		for _, m := range l.blobs.mounts {
			if m.Key == key {
				return l.blobs.load(m)
			}
		}
	}
	return fmt.Errorf("%s has no key %q", config.BlobMap.Name, key)
}
