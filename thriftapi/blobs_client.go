package thriftapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/galestream/gale/thriftapi/internal/wire"
)

// cancelTimeout is how long an upload that has failed waits for nimbus to drop it. Otherwise it expires there.
const cancelTimeout = time.Second

// A beginning opens an upload, and returns its session.
type beginning func(context.Context, *wire.NimbusClient) (string, error)

// CreateBlob stores a new blob, or fails with [ErrKeyExists]. Should the leader change meanwhile, it starts again
// with the next, if contents can be rewound.
func (c *Client) CreateBlob(ctx context.Context, key string, settings BlobSettings, contents io.Reader) error {
	return c.putBlob(ctx, contents, func(ctx context.Context, nimbus *wire.NimbusClient) (string, error) {
		return nimbus.BeginCreateBlob(ctx, key, encodeBlobSettings(settings))
	})
}

// UpdateBlob is [Client.CreateBlob] for new contents of a blob that exists, or else fails with [ErrKeyNotFound].
func (c *Client) UpdateBlob(ctx context.Context, key string, contents io.Reader) error {
	return c.putBlob(ctx, contents, func(ctx context.Context, nimbus *wire.NimbusClient) (string, error) {
		return nimbus.BeginUpdateBlob(ctx, key)
	})
}

func (c *Client) putBlob(ctx context.Context, contents io.Reader, begin beginning) error {
	rewind := rewinderOf(contents)
	if rewind == nil {
		var failure error // which is final
		err := c.withLeader(ctx, false, func(leader *connection) error {
			failure = leader.putBlob(ctx, contents, begin)
			return nil
		})
		return cmp.Or(err, failure)
	}
	return c.withLeader(ctx, true, func(leader *connection) error {
		if err := rewind(); err != nil {
			return err
		}
		return leader.putBlob(ctx, contents, begin)
	})
}

// rewinderOf returns what takes r back to where it is now, or nil if nothing can, as for a pipe.
func rewinderOf(r io.Reader) func() error {
	seeker, canSeek := r.(io.Seeker)
	if !canSeek {
		return nil
	}
	start, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	return func() error {
		_, err := seeker.Seek(start, io.SeekStart)
		return err
	}
}

func (c *connection) putBlob(ctx context.Context, contents io.Reader, begin beginning) error {
	var session string
	err := c.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) (err error) {
		session, err = begin(ctx, nimbus)
		return err
	})
	if err != nil {
		return err
	}
	if err := c.sendBlob(ctx, session, contents); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		_ = c.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
			return nimbus.CancelBlobUpload(ctx, session)
		})
		return err
	}
	return c.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
		return nimbus.FinishBlobUpload(ctx, session)
	})
}

func (c *connection) sendBlob(ctx context.Context, session string, contents io.Reader) error {
	buffer := make([]byte, chunkBytes(c.conf))
	for {
		size, readErr := contents.Read(buffer)
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return fmt.Errorf("reading the blob's contents: %w", readErr)
		}
		err := c.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
			return nimbus.UploadBlobChunk(ctx, session, buffer[:size])
		})
		if err != nil || readErr != nil {
			return err
		}
	}
}

// DescribeBlob fails with [ErrKeyNotFound].
func (c *Client) DescribeBlob(ctx context.Context, key string) (BlobInfo, error) {
	meta, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (*wire.ReadableBlobMeta, error) {
		return nimbus.GetBlobMeta(ctx, key)
	})
	if err != nil {
		return BlobInfo{}, err
	}
	return BlobInfo{decodeBlobSettings(meta.Settable), meta.Version}, nil
}

// SetBlobSettings replaces all of a blob's settings.
func (c *Client) SetBlobSettings(ctx context.Context, key string, settings BlobSettings) error {
	return c.do(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
		return nimbus.SetBlobMeta(ctx, key, encodeBlobSettings(settings))
	})
}

// DeleteBlob fails with [ErrKeyNotFound] or [ErrBlobInUse].
func (c *Client) DeleteBlob(ctx context.Context, key string) error {
	return c.do(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error { return nimbus.DeleteBlob(ctx, key) })
}

// BlobCopies counts the nimbus daemons that hold a blob.
func (c *Client) BlobCopies(ctx context.Context, key string) (int, error) {
	copies, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (int32, error) {
		return nimbus.GetBlobReplication(ctx, key)
	})
	return int(copies), err
}

// SetBlobReplicationFactor stores a factor, which changes nothing else, and returns [Client.BlobCopies].
func (c *Client) SetBlobReplicationFactor(ctx context.Context, key string, factor int32) (copies int, _ error) {
	count, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (int32, error) {
		return nimbus.UpdateBlobReplication(ctx, key, factor)
	})
	return int(count), err
}

// BlobKeys lists all keys in order, with those of the topologies' own files.
func (c *Client) BlobKeys(ctx context.Context) (keys []string, _ error) {
	session := ""
	for {
		page, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (*wire.ListBlobsResult_, error) {
			return nimbus.ListBlobs(ctx, session)
		})
		if err != nil || len(page.Keys) == 0 {
			return keys, err
		}
		keys, session = append(keys, page.Keys...), page.Session
	}
}
