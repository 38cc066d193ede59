package thriftapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/galestream/gale/thriftapi/internal/wire"
)

const (
	keysPerPage = 100
	// listingPrefix starts the session of a listing, whose rest is the last key sent. So nimbus keeps nothing for it.
	listingPrefix = "after:"
)

var errNoBlobs = errors.New("this nimbus does not serve blobs")

// askBlobs makes a call of [Blobs], if the nimbus has those.
func askBlobs[T any](s service, call func(Blobs) (T, error)) (none T, _ error) {
	blobs, isServed := s.nimbus.(Blobs)
	if !isServed {
		return none, errNoBlobs
	}
	return call(blobs)
}

// tellBlobs is [askBlobs] for a call without a result.
func (s service) tellBlobs(call func(Blobs) error) error {
	_, err := askBlobs(s, func(b Blobs) (struct{}, error) { return struct{}{}, call(b) })
	return err
}

func (s service) BeginCreateBlob(ctx context.Context, key string, meta *wire.SettableBlobMeta) (string, error) {
	session, err := askBlobs(s, func(b Blobs) (string, error) { return b.BeginCreateBlob(ctx, key, decodeBlobSettings(meta)) })
	if errors.Is(err, ErrKeyExists) {
		return "", &wire.KeyAlreadyExistsException{Msg: err.Error()}
	}
	return session, err
}

func (s service) BeginUpdateBlob(ctx context.Context, key string) (string, error) {
	session, err := askBlobs(s, func(b Blobs) (string, error) { return b.BeginUpdateBlob(ctx, key) })
	return session, declareKeyNotFound(err)
}

func (s service) UploadBlobChunk(ctx context.Context, session string, chunk []byte) error {
	return s.tellBlobs(func(b Blobs) error { return b.UploadBlobChunk(ctx, session, chunk) })
}

func (s service) FinishBlobUpload(ctx context.Context, session string) error {
	return s.tellBlobs(func(b Blobs) error { return b.FinishBlobUpload(ctx, session) })
}

func (s service) CancelBlobUpload(ctx context.Context, session string) error {
	return s.tellBlobs(func(b Blobs) error { return b.CancelBlobUpload(ctx, session) })
}

// CreateStateInZookeeper has nothing left to do: Storm's client calls it after finishing an upload, which wrote the record.
func (s service) CreateStateInZookeeper(context.Context, string) error { return nil }

func (s service) GetBlobMeta(ctx context.Context, key string) (*wire.ReadableBlobMeta, error) {
	info, err := s.describeBlob(ctx, key)
	if err != nil {
		return nil, declareKeyNotFound(err)
	}
	return &wire.ReadableBlobMeta{Settable: encodeBlobSettings(info.BlobSettings), Version: info.Version}, nil
}

func (s service) describeBlob(ctx context.Context, key string) (BlobInfo, error) {
	if blobs, isServed := s.nimbus.(Blobs); isServed {
		return blobs.DescribeBlob(ctx, key)
	}
	file, err := s.nimbus.OpenBlob(ctx, key)
	if err != nil {
		return BlobInfo{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return BlobInfo{}, err
	}
	return BlobInfo{Version: blobVersion(file, info)}, nil
}

func (s service) IsRemoteBlobExists(ctx context.Context, key string) (bool, error) {
	_, err := s.describeBlob(ctx, key)
	if errors.Is(err, ErrKeyNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (s service) SetBlobMeta(ctx context.Context, key string, meta *wire.SettableBlobMeta) error {
	return declareKeyNotFound(s.tellBlobs(func(b Blobs) error { return b.SetBlobSettings(ctx, key, decodeBlobSettings(meta)) }))
}

func (s service) DeleteBlob(ctx context.Context, key string) error {
	err := s.tellBlobs(func(b Blobs) error { return b.DeleteBlob(ctx, key) })
	if errors.Is(err, ErrBlobInUse) {
		return &wire.IllegalStateException{Msg: err.Error()}
	}
	return declareKeyNotFound(err)
}

func (s service) GetBlobReplication(ctx context.Context, key string) (int32, error) {
	copies, err := askBlobs(s, func(b Blobs) (int, error) { return b.BlobCopies(ctx, key) })
	return int32(copies), declareKeyNotFound(err)
}

// UpdateBlobReplication stores the factor, and returns how many copies there are.
func (s service) UpdateBlobReplication(ctx context.Context, key string, factor int32) (int32, error) {
	if factor < 1 {
		return 0, fmt.Errorf("the replication factor is %d, but must be 1 or more", factor)
	}
	err := s.tellBlobs(func(b Blobs) error { return b.SetBlobReplicationFactor(ctx, key, int(factor)) })
	if err != nil {
		return 0, declareKeyNotFound(err)
	}
	return s.GetBlobReplication(ctx, key)
}

// ListBlobs returns the page that follows session, or the first. An empty page ends the listing.
func (s service) ListBlobs(ctx context.Context, session string) (*wire.ListBlobsResult_, error) {
	last, isListing := strings.CutPrefix(session, listingPrefix)
	if !isListing && session != "" {
		return nil, fmt.Errorf("%.300q is not the session of a listing: begin one with an empty session", session)
	}
	keys, err := askBlobs(s, func(b Blobs) ([]string, error) { return b.BlobKeys(ctx) })
	if err != nil {
		return nil, err
	}
	page := slices.DeleteFunc(keys, func(key string) bool { return key <= last })
	page = page[:min(len(page), keysPerPage)]
	if len(page) > 0 {
		last = page[len(page)-1]
	}
	return &wire.ListBlobsResult_{Keys: page, Session: listingPrefix + last}, nil
}
