package zkstate

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"

	"github.com/go-zookeeper/zk"
)

const (
	// maxPlainBytes is the largest record that is stored as plain JSON. Two of them fit in one request.
	maxPlainBytes = 480_000
	// maxRecordBytes bounds a record, uncompressed.
	maxRecordBytes = 32 << 20
	// maxStoredBytes leaves room in a request for a guard and the paths.
	maxStoredBytes = maxRequestBytes - 10_000
	gzipMagic      = "\x1f\x8b"
)

// A node is a znode as read. If it exists but its data makes no sense, record is nil.
type node[T any] struct {
	exists bool
	record *T
	stat   zk.Stat
}

// encode gives a record as JSON, gzipped if it is very large.
func encode(record any) ([]byte, error) {
	plain, err := json.Marshal(record)
	if err != nil || len(plain) <= maxPlainBytes {
		return plain, err
	}
	var stored bytes.Buffer
	zipper := gzip.NewWriter(&stored)
	if _, err := zipper.Write(plain); err != nil {
		return nil, err
	}
	if err := zipper.Close(); err != nil {
		return nil, err
	}
	if len(plain) > maxRecordBytes || stored.Len() > maxStoredBytes {
		return nil, fmt.Errorf("a record of %d bytes is %w", len(plain), ErrTooLarge)
	}
	return stored.Bytes(), nil
}

func decode(stored []byte, record any) error {
	if !bytes.HasPrefix(stored, []byte(gzipMagic)) {
		return json.Unmarshal(stored, record)
	}
	unzipper, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(unzipper, maxRecordBytes)).Decode(record)
}

// decodeNode takes the results of a Get. Neither absence nor damage is an error: one bad znode must not stop a cluster.
func decodeNode[T any](l *link, at string, data []byte, stat *zk.Stat, err error) (node[T], error) {
	if err != nil {
		return node[T]{}, ignore(err, zk.ErrNoNode)
	}
	n := node[T]{exists: true, record: new(T), stat: *stat}
	if err := decode(data, n.record); err != nil {
		l.client.log.Warn("ignoring a znode that is damaged, or not Gale's", "path", at, "error", err)
		n.record = nil
	}
	return n, nil
}
