package nimbus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi"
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

// keepClean removes expired uploads until ctx ends.
func (d *daemon) keepClean(ctx context.Context) {
	for ticks := time.Tick(config.CleanupInterval.Get(d.conf)); ; d.wakeCleaner() {
		if err := d.inbox.Expire(time.Now()); err != nil {
			d.log.Warn("cannot clean the inbox", "error", err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
