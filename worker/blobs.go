package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/wait"
)

// blobPoll is how often a worker reads its blobs' links, which costs one system call each.
const blobPoll = 25 * time.Millisecond

// openBlobs finds the blobs that the supervisor has put in the topology's folder.
func (p *process) openBlobs() error {
	p.blobs = config.StoredBlobs(p.conf)
	if len(p.blobs) == 0 {
		return nil
	}
	p.plan.Blobs = new(blob.Live)
	return p.readBlobLinks()
}

// followBlobs tells the tasks of each new version, until ctx ends.
func (p *process) followBlobs(ctx context.Context) {
	for len(p.blobs) > 0 && wait.For(ctx, blobPoll) == nil {
		_ = p.readBlobLinks() // the supervisor puts back a link that is lost
	}
}

func (p *process) readBlobLinks() error {
	var failures []error
	for _, m := range p.blobs {
		target, err := os.Readlink(filepath.Join(p.spec.DistDir, m.LocalName))
		if err != nil {
			failures = append(failures, fmt.Errorf("the supervisor has not fetched the blob %q: %w", m.Key, err))
			continue
		}
		p.plan.Blobs.Set(m.LocalName, target, blob.VersionAt(target))
	}
	return errors.Join(failures...)
}
