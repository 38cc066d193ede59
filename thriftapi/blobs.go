package thriftapi

import (
	"context"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// Blobs is the part of a [Nimbus] that keeps users' blobs, which its OpenBlob opens too. A call with a key that names
// nothing fails with [ErrKeyNotFound].
type Blobs interface {
	// BeginCreateBlob and BeginUpdateBlob return the session of an upload. The first refuses with [ErrKeyExists].
	BeginCreateBlob(ctx context.Context, key string, settings BlobSettings) (session string, err error)
	BeginUpdateBlob(ctx context.Context, key string) (session string, err error)
	UploadBlobChunk(ctx context.Context, session string, chunk []byte) error
	// FinishBlobUpload makes what was uploaded the blob's contents, all at once.
	FinishBlobUpload(ctx context.Context, session string) error
	CancelBlobUpload(ctx context.Context, session string) error

	DescribeBlob(ctx context.Context, key string) (BlobInfo, error)
	SetBlobSettings(ctx context.Context, key string, settings BlobSettings) error
	SetBlobReplicationFactor(ctx context.Context, key string, factor int) error
	// BlobCopies counts the nimbus daemons that hold a blob.
	BlobCopies(ctx context.Context, key string) (int, error)
	// DeleteBlob refuses with [ErrBlobInUse].
	DeleteBlob(ctx context.Context, key string) error
	// BlobKeys lists all keys in order, with those of the topologies' own files.
	BlobKeys(ctx context.Context) ([]string, error)
}

// BlobSettings are what Storm's tools store with a blob.
type BlobSettings struct {
	ACL []blob.Rule
	// ReplicationFactor is 0 if it is not set.
	ReplicationFactor int
}

// BlobInfo describes a blob.
type BlobInfo struct {
	BlobSettings
	// Version is equal for equal contents.
	Version int64
}

// ContentsPrefix starts the [BlobKey] of a file in a folder of a blob's contents. No user's key has a colon.
const ContentsPrefix = "blob:"

func encodeBlobSettings(settings BlobSettings) *wire.SettableBlobMeta {
	meta := &wire.SettableBlobMeta{ReplicationFactor: optional(int32(settings.ReplicationFactor))}
	for _, rule := range settings.ACL {
		entry := &wire.AccessControl{Type: wire.AccessControlType_OTHER, Access: int32(rule.Access)}
		if !rule.Everyone {
			entry.Type, entry.Name = wire.AccessControlType_USER, &rule.User
		}
		meta.Acl = append(meta.Acl, entry)
	}
	return meta
}

func decodeBlobSettings(meta *wire.SettableBlobMeta) (settings BlobSettings) {
	if meta == nil {
		return settings
	}
	settings.ReplicationFactor = max(0, int(meta.GetReplicationFactor())) // Storm's command sends -1 for none
	for _, entry := range meta.Acl {
		rule := blob.Rule{Everyone: entry.Type == wire.AccessControlType_OTHER, User: entry.GetName(), Access: int(entry.Access)}
		settings.ACL = append(settings.ACL, rule)
	}
	return settings
}
