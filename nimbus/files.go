package nimbus

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/galestream/gale/internal/config"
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

func (d *daemon) wakeCleaner() { d.dist.wake() }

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
			d.wakeCleaner()
		case <-checks:
			if err := d.lock.Renew(); err != nil {
				complain.Do(func() { d.log.Error("cannot lock nimbus's folder again; will keep trying", "error", err) })
			}
			if d.dist.ForgetMissing() {
				d.wakeCleaner()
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

// termFiles is the [leader.Files] of a daemon.
type termFiles struct{ *daemon }

func (f termFiles) Lacks(distID string) bool { return f.dist.Lacks(distID) }
func (f termFiles) Released()                { f.wakeCleaner() }

func (f termFiles) QuietPeriod(ctx context.Context, distID string) time.Duration {
	return f.quietPeriod(ctx, distID)
}
