package thriftapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/galestream/gale/thriftapi/internal/wire"
)

// Upload sends a file to nimbus's inbox, and returns its location for a [Submission].
// Unless progress is nil, it is called before the first chunk and after each.
func (c *Client) Upload(ctx context.Context, path string, progress func(sent, total int64)) (location string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	location, err = ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (string, error) {
		return nimbus.BeginFileUpload(ctx)
	})
	if err != nil {
		return "", err
	}
	chunk := make([]byte, chunkBytes(c.conf))
	for sent := int64(0); ; {
		if progress != nil {
			progress(sent, info.Size())
		}
		n, err := file.Read(chunk)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = c.do(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
				return nimbus.UploadChunk(ctx, location, chunk[:n])
			})
		}
		if err != nil {
			return "", err
		}
		sent += int64(n)
	}
	return location, c.do(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
		return nimbus.FinishFileUpload(ctx, location)
	})
}

// Download copies the blob that a [BlobKey] names to w, or fails with [ErrKeyNotFound].
func (c *Client) Download(ctx context.Context, key string, w io.Writer) error {
	download, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (*wire.BeginDownloadResult_, error) {
		return nimbus.BeginBlobDownload(ctx, key)
	})
	if err != nil {
		return err
	}
	var received int64
	for {
		chunk, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) ([]byte, error) {
			return nimbus.DownloadBlobChunk(ctx, download.Session)
		})
		if err != nil {
			return err
		}
		received += int64(len(chunk))
		if size := download.DataSize; size != nil && (received > *size || len(chunk) == 0 && received < *size) {
			return fmt.Errorf("nimbus sent %d bytes of %s, having announced %d", received, key, *size)
		}
		if len(chunk) == 0 {
			return nil
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
}
