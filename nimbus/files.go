package nimbus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

func (d *daemon) BeginUpload(ctx context.Context) (string, error) {
	if _, err := d.leading(ctx); err != nil {
		return "", err
	}
	return d.inbox.Begin()
}

func (d *daemon) UploadChunk(_ context.Context, location string, chunk []byte) error {
	return d.inbox.Append(location, chunk)
}

func (d *daemon) FinishUpload(_ context.Context, location string) error {
	return d.inbox.Finish(location)
}

func (d *daemon) OpenBlob(_ context.Context, key string) (fs.File, error) {
	file, err := d.dist.Open(key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the nimbus at %s has %w: %.300q", d.self.Address(), thriftapi.ErrKeyNotFound, key)
	}
	return file, err
}

func (d *daemon) wakeCleaner() {
	select {
	case d.cleanSoon <- struct{}{}:
	default:
	}
}

// keepClean removes expired uploads, and the files of topologies that are gone, until ctx ends.
func (d *daemon) keepClean(ctx context.Context) {
	ticker := time.NewTicker(config.CleanupInterval.Get(d.conf))
	defer ticker.Stop()
	for {
		if err := d.inbox.Expire(time.Now()); err != nil {
			d.log.Warn("cannot clean the inbox", "error", err)
		}
		if err := d.removeOrphans(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, zkstate.ErrUnavailable) {
			d.log.Warn("cannot remove the files of former topologies", "error", err)
		}
		select {
		case <-ticker.C:
		case <-d.cleanSoon:
		case <-ctx.Done():
			return
		}
	}
}

func (d *daemon) removeOrphans(ctx context.Context) error {
	ids, err := d.dist.Settled()
	if err != nil || len(ids) == 0 {
		return err
	}
	cluster, err := d.cluster(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, id := range ids {
		if !cluster.Has(id) {
			failures = append(failures, d.dist.Remove(id))
		}
	}
	return errors.Join(failures...)
}
