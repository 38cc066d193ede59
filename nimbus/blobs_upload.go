package nimbus

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// A blobUpload says what an upload in the inbox is for.
type blobUpload struct {
	key string
	// settings are those of a new blob. They are nil for an update.
	settings *thriftapi.BlobSettings
}

func (d *daemon) BeginCreateBlob(ctx context.Context, key string, settings thriftapi.BlobSettings) (_ string, err error) {
	if err := blob.CheckKey(key); err != nil {
		return "", err
	}
	settings.ACL, err = blob.NormalizeACL(settings.ACL, access.From(ctx).Name)
	if err != nil {
		return "", err
	}
	if err := d.checkNewBlob(ctx, key); err != nil {
		return "", err
	}
	return d.beginBlobUpload(ctx, blobUpload{key, &settings})
}

func (d *daemon) checkNewBlob(ctx context.Context, key string) error {
	records, err := d.blobRecords(ctx)
	switch limit := config.MaxBlobs.Get(d.conf); {
	case err != nil:
		return err
	case records[key].Exists():
		return keyIsTaken(key)
	case len(records) >= limit:
		return fmt.Errorf("the cluster already has its %d blobs: delete one, or raise %s", limit, config.MaxBlobs.Name)
	}
	return nil
}

func keyIsTaken(key string) error {
	return fmt.Errorf("the blob %q %w: use `storm blobstore update`, or another key", key, thriftapi.ErrKeyExists)
}

func (d *daemon) BeginUpdateBlob(ctx context.Context, key string) (string, error) {
	if blob.IsTopologyFile(key) {
		return "", errOwnFile(key)
	}
	if _, err := d.blobRecord(ctx, key); err != nil {
		return "", err
	}
	return d.beginBlobUpload(ctx, blobUpload{key: key})
}

func (d *daemon) beginBlobUpload(ctx context.Context, upload blobUpload) (session string, _ error) {
	session, err := d.BeginUpload(ctx)
	if err != nil {
		return "", err
	}
	d.blobs.uploadsMu.Lock()
	defer d.blobs.uploadsMu.Unlock()
	maps.DeleteFunc(d.blobs.uploads, func(earlier string, _ blobUpload) bool { return !d.inbox.IsOpen(earlier) })
	d.blobs.uploads[session] = upload
	return session, nil
}

// takeUpload ends a session, and returns what it was for.
func (b *blobStore) takeUpload(session string) (blobUpload, error) {
	b.uploadsMu.Lock()
	defer b.uploadsMu.Unlock()
	upload, isKnown := b.uploads[session]
	if !isKnown {
		return upload, fmt.Errorf("this nimbus has no upload %.300q of a blob: it has ended, or was begun elsewhere. Upload again", session)
	}
	delete(b.uploads, session)
	return upload, nil
}

func (d *daemon) UploadBlobChunk(_ context.Context, session string, chunk []byte) error {
	return d.inbox.Append(session, chunk)
}

func (d *daemon) CancelBlobUpload(_ context.Context, session string) error {
	if _, err := d.blobs.takeUpload(session); err != nil {
		return err
	}
	d.inbox.Discard(session)
	return nil
}

// FinishBlobUpload stores and replicates the contents, and only then makes the one write that names them. So the loss
// of this nimbus leaves the blob as it was, or with the new contents on a standby.
func (d *daemon) FinishBlobUpload(ctx context.Context, session string) error {
	upload, err := d.blobs.takeUpload(session)
	if err != nil {
		return err
	}
	defer d.inbox.Discard(session)
	if err := d.inbox.Finish(session); err != nil {
		return err
	}
	if err := d.checkUpdate(ctx, upload.key, session); err != nil {
		return err
	}
	contents, stored := d.blobs.contents, zkstate.Blob{Folder: rand.Text()}
	// This removes the former contents, or after a failure the new ones.
	defer contents.wake()
	release := contents.Hold(stored.Folder)
	defer release()
	stored.SHA256, stored.Size, err = contents.WriteContents(stored.Folder, session)
	if err != nil {
		return fmt.Errorf("nimbus cannot store the blob: %w", err)
	}
	if err := d.replicate(ctx, contents, stored.Contents(), d.conf); err != nil {
		return err
	}
	if err := d.recordUpload(ctx, upload, stored); err != nil {
		return err
	}
	d.log.Info("stored a blob", "key", upload.key, "bytes", stored.Size, "version", blob.VersionOf(stored.SHA256))
	return nil
}

// recordUpload makes the contents that stored describes those of the upload's blob.
func (d *daemon) recordUpload(ctx context.Context, upload blobUpload, stored zkstate.Blob) error {
	if upload.settings == nil {
		return d.editExisting(ctx, upload.key, func(record *zkstate.Blob) {
			record.Folder, record.SHA256, record.Size = stored.Folder, stored.SHA256, stored.Size
		})
	}
	d.blobs.changing.Lock()
	defer d.blobs.changing.Unlock()
	if err := d.checkNewBlob(ctx, upload.key); err != nil {
		return err
	}
	return d.editBlob(ctx, upload.key, func(record *zkstate.Blob) error {
		if record.Exists() {
			return keyIsTaken(upload.key)
		}
		*record = stored
		record.ACL, record.ReplicationFactor = upload.settings.ACL, upload.settings.ReplicationFactor
		return nil
	})
}
