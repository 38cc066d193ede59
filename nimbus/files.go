package nimbus

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/nimbus/internal/store"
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

// folderCheckInterval bounds how long a deleted file goes unnoticed. A check reads no file's contents.
const folderCheckInterval = time.Second

// keepClean removes expired uploads, and notices what is deleted from nimbus's folder, until ctx ends.
func (d *daemon) keepClean(ctx context.Context) {
	cleanups := time.Tick(config.CleanupInterval.Get(d.conf))
	checks := time.Tick(folderCheckInterval)
	complain := rate.Sometimes{Interval: time.Minute}
	d.expireUploads()
	for {
		select {
		case <-cleanups:
			d.expireUploads()
			d.dist.wake()
		case <-checks:
			if err := d.lock.Renew(); err != nil {
				complain.Do(func() { d.log.Error("cannot lock nimbus's folder again; will keep trying", "error", err) })
			}
			if d.dist.ForgetMissing() {
				d.dist.wake()
			}
			if d.blobs.contents.ForgetMissing() {
				d.blobs.contents.wake()
			}
		case <-ctx.Done():
			return
		}
	}
}

func (d *daemon) expireUploads() {
	if err := d.inbox.Expire(time.Now()); err != nil {
		d.log.Warn("cannot clean the inbox", "error", err)
	}
}

// openFolder takes {storm.local.dir}/nimbus for this process alone.
func (d *daemon) openFolder() (closeFolder func(), err error) {
	dir, err := filepath.Abs(filepath.Join(config.LocalDir.Get(d.conf), "nimbus"))
	if err != nil {
		return nil, err
	}
	if err := config.CheckNotStorms(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, config.Unwritable(config.LocalDir, err)
	}
	lock := store.NewLock(dir)
	d.lock = lock
	locked, err := lock.TryLock()
	if err != nil {
		return nil, config.Unwritable(config.LocalDir, err)
	}
	if !locked {
		return nil, fmt.Errorf("another nimbus is using %s: give each its own %s", dir, config.LocalDir.Name)
	}
	announce := func(holdings zkstate.Holdings) { d.state.SetHoldings(holdings) }
	dist, err := store.OpenDist(filepath.Join(dir, "stormdist"), d.log, announce)
	d.dist = newShelf(dist, "a topology's files", "", (*zkstate.Client).Replicas)
	if err == nil {
		err = d.openBlobStore(filepath.Join(dir, "blobs"))
	}
	if err == nil {
		d.inbox, err = store.OpenInbox(filepath.Join(dir, "inbox"), d.conf)
	}
	if err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("cannot use %s: %w", config.LocalDir.Name, err)
	}
	return func() {
		d.inbox.Close()
		_ = lock.Close()
	}, nil
}
