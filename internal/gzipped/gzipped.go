// Package gzipped compresses stored records, in memory.
package gzipped

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
)

// Pack compresses plain.
func Pack(plain []byte) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write(plain) // a buffer takes everything
	_ = zipper.Close()
	return packed.Bytes()
}

// Unpack reverses [Pack], and refuses what would be more than limit bytes.
func Unpack(packed []byte, limit int) ([]byte, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(unzipper, int64(limit)+1))
	if len(plain) > limit {
		return nil, fmt.Errorf("it unpacks to more than the limit of %d bytes", limit)
	}
	return plain, err
}
