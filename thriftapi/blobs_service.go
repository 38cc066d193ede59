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

func (s service) BeginCreateBlob(ctx context.Context, key string, meta *wire.SettableBlobMeta) (string, error) {
	session, err := s.nimbus.BeginCreateBlob(ctx, key, decodeBlobSettings(meta))
	if errors.Is(err, ErrKeyExists) {
		return "", &wire.KeyAlreadyExistsException{Msg: err.Error()}
	}
	return session, err
}

func (s service) BeginUpdateBlob(ctx context.Context, key string) (string, error) {
	session, err := s.nimbus.BeginUpdateBlob(ctx, key)
	return session, declareKeyNotFound(err)
}

func (s service) UploadBlobChunk(ctx context.Context, session string, chunk []byte) error {
	return s.nimbus.UploadBlobChunk(ctx, session, chunk)
}

func (s service) FinishBlobUpload(ctx context.Context, session string) error {
	return s.nimbus.FinishBlobUpload(ctx, session)
}

func (s service) CancelBlobUpload(ctx context.Context, session string) error {
	return s.nimbus.CancelBlobUpload(ctx, session)
}

// CreateStateInZookeeper has nothing left to do: Storm's client calls it after finishing an upload, which wrote the record.
func (s service) CreateStateInZookeeper(context.Context, string) error { return nil }

func (s service) GetBlobMeta(ctx context.Context, key string) (*wire.ReadableBlobMeta, error) {
	info, err := s.nimbus.DescribeBlob(ctx, key)
	if err != nil {
		return nil, declareKeyNotFound(err)
	}
	return &wire.ReadableBlobMeta{Settable: encodeBlobSettings(info.BlobSettings), Version: info.Version}, nil
}

func (s service) IsRemoteBlobExists(ctx context.Context, key string) (bool, error) {
	_, err := s.nimbus.DescribeBlob(ctx, key)
	if errors.Is(err, ErrKeyNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (s service) SetBlobMeta(ctx context.Context, key string, meta *wire.SettableBlobMeta) error {
	return declareKeyNotFound(s.nimbus.SetBlobSettings(ctx, key, decodeBlobSettings(meta)))
}

func (s service) DeleteBlob(ctx context.Context, key string) error {
	err := s.nimbus.DeleteBlob(ctx, key)
	if errors.Is(err, ErrBlobInUse) {
		return &wire.IllegalStateException{Msg: err.Error()}
	}
	return declareKeyNotFound(err)
}

func (s service) GetBlobReplication(ctx context.Context, key string) (int32, error) {
	copies, err := s.nimbus.BlobCopies(ctx, key)
	return int32(copies), declareKeyNotFound(err)
}

// UpdateBlobReplication stores the factor, and returns how many copies there are.
func (s service) UpdateBlobReplication(ctx context.Context, key string, factor int32) (int32, error) {
	if factor < 1 {
		return 0, fmt.Errorf("the replication factor is %d, but must be 1 or more", factor)
	}
	err := s.nimbus.SetBlobReplicationFactor(ctx, key, int(factor))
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
	keys, err := s.nimbus.BlobKeys(ctx)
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
