package zkstate

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/blob"
)

const blobsDir = "blobs"

// BlobFile is the name of the one file in a folder of a blob's contents.
const BlobFile = "contents"

// A Blob is the record at blobs/{key}. Every nimbus also keeps it on disk, and of two the one with the higher Serial counts.
type Blob struct {
	Version int    `json:"version"`
	Key     string `json:"key"`
	// Serial grows with every change of the key, also from a deletion to the next creation.
	Serial int64 `json:"serial"`
	// Deleted marks a record that stays only to outrank the copy of a nimbus that was away.
	Deleted bool `json:"deleted,omitempty"`
	// Folder names the contents at every nimbus. Each upload gets a new one.
	Folder string      `json:"folder,omitempty"`
	SHA256 string      `json:"sha256,omitempty"`
	Size   int64       `json:"size,omitempty"`
	ACL    []blob.Rule `json:"acl,omitempty"`
	// ReplicationFactor is stored for Storm's tools. Every nimbus keeps a copy, whatever it is.
	ReplicationFactor int `json:"replication_factor,omitempty"`
}

// Exists is false for the zero Blob, and for a deleted one.
func (b Blob) Exists() bool { return b.Serial != 0 && !b.Deleted }

// Contents describes the folder that holds b's contents.
func (b Blob) Contents() Dist {
	return Dist{ID: b.Folder, Files: map[string]string{BlobFile: b.SHA256}}
}

// Blobs reads the records of all blobs, by key. Only what has changed since the last call costs a request.
func (c *Client) Blobs(ctx context.Context) (map[string]Blob, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := watchFolder[Blob](ctx, l, l.paths.of(blobsDir))
	blobs := make(map[string]Blob, len(nodes))
	for key, n := range nodes {
		if n.record != nil && n.record.Key == key {
			blobs[key] = *n.record
		}
	}
	return blobs, err
}

// Blob reads one record, which is zero if there is none. [Client.RecordsChanged] then tells of its next change.
func (c *Client) Blob(ctx context.Context, key string) (Blob, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return Blob{}, err
	}
	n, err := watchRecord[Blob](ctx, l, l.paths.of(blobsDir, key))
	if err != nil || n.record == nil {
		return Blob{}, err
	}
	return *n.record, nil
}

// EditBlob replaces a record, which is zero if there is none, with what edit makes of it, and returns that. If edit
// returns the zero Blob, the znode goes. It starts over if another write comes first, so any nimbus may call it.
func (c *Client) EditBlob(ctx context.Context, key string, edit func(Blob) (Blob, error)) (Blob, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return Blob{}, err
	}
	for {
		next, err := l.tryEditBlob(ctx, key, edit)
		wasOvertaken := errors.Is(err, zk.ErrBadVersion) || errors.Is(err, zk.ErrNodeExists) || errors.Is(err, zk.ErrNoNode)
		if !wasOvertaken {
			return next, err
		}
	}
}

func (l *link) tryEditBlob(ctx context.Context, key string, edit func(Blob) (Blob, error)) (Blob, error) {
	at := l.paths.of(blobsDir, key)
	n, err := readOnce[Blob](ctx, l, at)
	if err != nil {
		return Blob{}, err
	}
	var current Blob
	if n.record != nil && n.record.Key == key {
		current = *n.record
	}
	next, err := edit(current)
	if err != nil || next.Serial == current.Serial {
		return next, err
	}
	next.Version = recordVersion
	data, err := encode(next)
	if err != nil {
		return next, err
	}
	ops := []op{checkOp(at, n.stat.Version), setOp(at, data)}
	switch {
	case next.Serial == 0:
		ops[1] = deleteOp(at)
	case !n.exists:
		if err := l.ensure(ctx, l.paths.of(blobsDir)); err != nil {
			return next, err
		}
		ops = []op{createOp(at, data, zk.FlagPersistent)}
	}
	_, err = l.multi(ctx, ops...)
	return next, err
}

// SetBlobHoldings is [Client.SetHoldings] for the contents of blobs.
func (c *Client) SetBlobHoldings(holdings Holdings) { c.announceHoldings(&c.blobHoldings, holdings) }

// BlobReplicas is [Client.Replicas] for the contents of blobs. It leaves out the peers that are too old to keep any.
func (c *Client) BlobReplicas(ctx context.Context, self Nimbus) (*Replicas, error) {
	all, err := c.Replicas(ctx, self)
	if err != nil {
		return nil, err
	}
	replicas := &Replicas{Own: *c.blobHoldings.Load(), Cluster: all.Cluster}
	for _, peer := range all.Peers {
		if peer.Blobs != nil {
			replicas.Peers = append(replicas.Peers, Holder{Nimbus: peer.Nimbus, Holdings: *peer.Blobs})
		}
	}
	return replicas, nil
}
