package thriftapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// An upload is a file in the inbox of one nimbus. It stays open, since a new leader would need it again.
type upload struct {
	file             *os.File
	holder, location string
}

// Upload sends a file to nimbus's inbox, and returns its location for a [Submission]. Should the leader change before
// [Client.Submit], that sends the client's latest upload again, even if the file has been removed.
// Unless progress is nil, it is called before the first chunk and after each.
func (c *Client) Upload(ctx context.Context, path string, progress func(sent, total int64)) (location string, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	err = c.withLeader(ctx, true, func(leader *connection) (err error) {
		location, err = leader.upload(ctx, file, progress)
		if err == nil {
			c.keep(&upload{file, leader.address, location})
		}
		return err
	})
	if err != nil {
		return "", errors.Join(err, file.Close())
	}
	return location, nil
}

func (c *Client) keep(latest *upload) {
	if c.latest != nil {
		_ = c.latest.file.Close() // only read
	}
	c.latest = latest
}

// locationAt returns location, unless that is u's and another nimbus holds it. Then it gives leader a copy. u may be nil.
func (u *upload) locationAt(ctx context.Context, leader *connection, location string) (string, error) {
	if u == nil || u.location != location || u.holder == leader.address {
		return location, nil
	}
	return leader.upload(ctx, u.file, nil)
}

func (c *connection) upload(ctx context.Context, file *os.File, progress func(sent, total int64)) (location string, _ error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if err := c.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) (err error) {
		location, err = nimbus.BeginFileUpload(ctx)
		return err
	}); err != nil {
		return "", err
	}
	chunk := make([]byte, chunkBytes(c.conf))
	for sent := int64(0); ; {
		if progress != nil {
			progress(sent, info.Size())
		}
		n, err := file.ReadAt(chunk, sent)
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		if n == 0 {
			break
		}
		if err := c.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
			return nimbus.UploadChunk(ctx, location, chunk[:n])
		}); err != nil {
			return "", err
		}
		sent += int64(n)
	}
	return location, c.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
		return nimbus.FinishFileUpload(ctx, location)
	})
}

// Download copies the blob that a [BlobKey] names to w, or fails with [ErrKeyNotFound].
func (c *Client) Download(ctx context.Context, key string, w io.Writer) error {
	var failure error // which is final, since w cannot be rewound
	err := c.withLeader(ctx, false, func(leader *connection) error {
		failure = leader.download(ctx, key, w)
		return nil
	})
	return cmp.Or(err, failure)
}

// DownloadFrom is [Client.Download] from the nimbus at address, whether or not it leads.
func DownloadFrom(ctx context.Context, conf config.Config, address, key string, w io.Writer) error {
	holder := &connection{address: address, conf: conf}
	defer holder.close()
	dialing, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	if err := holder.open(dialing); err != nil {
		return err
	}
	return holder.download(ctx, key, w)
}

func (c *connection) download(ctx context.Context, key string, w io.Writer) error {
	var download *wire.BeginDownloadResult_
	if err := c.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) (err error) {
		download, err = nimbus.BeginBlobDownload(ctx, key)
		return err
	}); err != nil {
		return err
	}
	// Each chunk is written while the next is on its way.
	var writing errgroup.Group
	defer writing.Wait() //nolint:errcheck // every return without an error of its own has waited already
	for received := int64(0); ; {
		var chunk []byte
		if err := c.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) (err error) {
			chunk, err = nimbus.DownloadBlobChunk(ctx, download.Session)
			return err
		}); err != nil {
			return err
		}
		received += int64(len(chunk))
		if size := download.DataSize; size != nil && (received > *size || len(chunk) == 0 && received < *size) {
			return fmt.Errorf("nimbus sent %d bytes of %s, having announced %d", received, key, *size)
		}
		if err := writing.Wait(); err != nil || len(chunk) == 0 {
			return err
		}
		writing.Go(func() error {
			_, err := w.Write(chunk)
			return err
		})
	}
}
