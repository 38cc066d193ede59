package thriftapi

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/galestream/gale/thriftapi/internal/wire"
)

// maxDownloads is how many blobs one connection may have open.
const maxDownloads = 8

// downloads are the open blobs of one connection. They end with it, so an abandoned one needs no expiry.
type downloads struct {
	chunkBytes int
	open       map[string]fs.File
	// chunk is reused, since a connection sends each reply before it takes the next call.
	chunk bytes.Buffer
}

// blobVersion asks the file, if that knows its version. A time would differ from one nimbus to the next.
func blobVersion(file fs.File, info fs.FileInfo) int64 {
	if versioned, knows := file.(interface{ BlobVersion() int64 }); knows {
		return versioned.BlobVersion()
	}
	return info.ModTime().UnixMilli()
}

// begin takes over blob.
func (d *downloads) begin(blob fs.File) (*wire.BeginDownloadResult_, error) {
	info, err := blob.Stat()
	if len(d.open) >= maxDownloads {
		err = fmt.Errorf("this connection already has %d downloads open: finish one, or connect again", maxDownloads)
	}
	if err != nil {
		return nil, errors.Join(err, blob.Close())
	}
	session := rand.Text()
	d.open[session] = blob
	return &wire.BeginDownloadResult_{Version: blobVersion(blob, info), Session: session, DataSize: new(info.Size())}, nil
}

// next returns the next chunk. An empty one, which is not nil, ends the session.
func (d *downloads) next(session string) ([]byte, error) {
	blob := d.open[session]
	if blob == nil {
		return nil, fmt.Errorf("this connection has no download %q: begin it again", session)
	}
	d.chunk.Reset()
	size, err := d.chunk.ReadFrom(io.LimitReader(blob, int64(d.chunkBytes)))
	if err != nil || size == 0 {
		delete(d.open, session)
		return []byte{}, errors.Join(err, blob.Close())
	}
	return d.chunk.Bytes(), nil
}

func (d *downloads) close() {
	for _, blob := range d.open {
		_ = blob.Close() // only read
	}
}
