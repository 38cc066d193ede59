package zkstate

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/gzipped"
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
	stored := gzipped.Pack(plain)
	if len(plain) > maxRecordBytes || len(stored) > maxStoredBytes {
		return nil, fmt.Errorf("a record of %d bytes is %w", len(plain), ErrTooLarge)
	}
	return stored, nil
}

func decode(stored []byte, record any) (err error) {
	if bytes.HasPrefix(stored, []byte(gzipMagic)) {
		if stored, err = gzipped.Unpack(stored, maxRecordBytes); err != nil {
			return err
		}
	}
	return json.Unmarshal(stored, record)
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
