package nimbus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/nimbus/internal/leader"
	"github.com/galestream/gale/nimbus/internal/store"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// A blobStore is a nimbus's share of the users' blobs. A blob is a record in ZooKeeper that names a folder of contents.
// Those folders are copied and checked as the topologies' are.
type blobStore struct {
	contents *shelf
	ledger   *store.Ledger

	uploadsMu sync.Mutex
	// uploads are by session, which is their location in the inbox.
	uploads map[string]blobUpload

	// changing is held from deciding that a key may be created, deleted or used, until that is in ZooKeeper or in reserved.
	changing sync.Mutex
	// reserved counts, by key, the submissions that use the blob and have no record yet.
	reserved map[string]int
}

func (d *daemon) openBlobStore(dir string) error {
	announce := func(holdings zkstate.Holdings) { d.state.SetBlobHoldings(holdings) }
	contents, err := store.OpenContents(filepath.Join(dir, "contents"), d.log, announce)
	if err != nil {
		return err
	}
	ledger, err := store.OpenLedger(filepath.Join(dir, "records"), d.log)
	if err != nil {
		return err
	}
	d.blobs = &blobStore{
		contents: newShelf(contents, "a blob's contents", thriftapi.ContentsPrefix, (*zkstate.Client).BlobReplicas),
		ledger:   ledger, uploads: map[string]blobUpload{}, reserved: map[string]int{},
	}
	return nil
}

// blobRecords returns the blobs that exist, by key. They include those that ZooKeeper has lost and not yet got back.
func (d *daemon) blobRecords(ctx context.Context) (map[string]zkstate.Blob, error) {
	if err := d.catchUp(ctx); err != nil {
		return nil, err
	}
	shared, err := d.sharedRecords(ctx)
	if err != nil {
		return nil, err
	}
	records := newestRecords(shared, d.blobs.ledger.Records())
	maps.DeleteFunc(records, func(_ string, record zkstate.Blob) bool { return !record.Exists() })
	return records, nil
}

func (d *daemon) blobRecord(ctx context.Context, key string) (zkstate.Blob, error) {
	records, err := d.blobRecords(ctx)
	if err == nil && !records[key].Exists() {
		err = noSuchBlob(key)
	}
	return records[key], err
}

func noSuchBlob(key string) error {
	return fmt.Errorf("%w: %.300q; see `storm blobstore list`", thriftapi.ErrKeyNotFound, key)
}

func errOwnFile(key string) error {
	return fmt.Errorf("%.300q names a topology's own file, which only `storm jar --replace` changes", key)
}

// editBlob stores what edit makes of a blob's record, which is zero if the key is new.
func (d *daemon) editBlob(ctx context.Context, key string, edit func(*zkstate.Blob) error) error {
	if _, err := d.leading(ctx); err != nil {
		return err
	}
	record, err := d.state.EditBlob(ctx, key, func(shared zkstate.Blob) (zkstate.Blob, error) {
		next := d.blobs.ledger.Newest(key, shared)
		// The clock lets a new record outrank one that only an absent nimbus has.
		serial := max(next.Serial+1, time.Now().UnixMicro())
		err := edit(&next)
		next.Key, next.Serial = key, serial
		return next, err
	})
	if err != nil {
		return explainDoubt(err)
	}
	// The change has been made. Should the disk refuse it, syncBlobs says so, and tries again.
	_ = d.keepRecord(record)
	return nil
}

// editExisting is [daemon.editBlob] for a blob that must exist.
func (d *daemon) editExisting(ctx context.Context, key string, edit func(*zkstate.Blob)) error {
	if blob.IsTopologyFile(key) {
		return errOwnFile(key)
	}
	if blob.CheckKey(key) != nil {
		return noSuchBlob(key)
	}
	return d.editBlob(ctx, key, func(record *zkstate.Blob) error {
		if !record.Exists() {
			return noSuchBlob(key)
		}
		edit(record)
		return nil
	})
}

func (d *daemon) SetBlobSettings(ctx context.Context, key string, settings thriftapi.BlobSettings) error {
	acl, err := blob.NormalizeACL(settings.ACL, access.From(ctx).Name)
	if err != nil {
		return err
	}
	return d.editExisting(ctx, key, func(record *zkstate.Blob) {
		record.ACL, record.ReplicationFactor = acl, settings.ReplicationFactor
	})
}

func (d *daemon) SetBlobReplicationFactor(ctx context.Context, key string, factor int) error {
	return d.editExisting(ctx, key, func(record *zkstate.Blob) { record.ReplicationFactor = factor })
}

// A topologyFile is one of a topology's own files, which Storm's tools take for blobs.
type topologyFile struct{ topology, distID, sum string }

// topologyFiles returns the files of all topologies, by key.
func topologyFiles(cluster *zkstate.Cluster) map[string]topologyFile {
	files := map[string]topologyFile{}
	for _, t := range cluster.Topologies {
		for _, dist := range t.Dists() {
			for name, sum := range dist.Files {
				files[thriftapi.BlobKey(dist.ID, name)] = topologyFile{t.Topology.Name, dist.ID, sum}
			}
		}
	}
	return files
}

func (d *daemon) topologyFile(ctx context.Context, key string) (topologyFile, error) {
	cluster, err := d.cluster(ctx)
	if err != nil {
		return topologyFile{}, err
	}
	file, exists := topologyFiles(cluster)[key]
	if !exists {
		return file, noSuchBlob(key)
	}
	return file, nil
}

func (d *daemon) BlobKeys(ctx context.Context) ([]string, error) {
	records, err := d.blobRecords(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := d.state.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(records)), maps.Keys(topologyFiles(cluster)))
	slices.Sort(keys)
	return keys, nil
}

func (d *daemon) DescribeBlob(ctx context.Context, key string) (thriftapi.BlobInfo, error) {
	if blob.IsTopologyFile(key) {
		file, err := d.topologyFile(ctx, key)
		return thriftapi.BlobInfo{Version: blob.VersionOf(file.sum)}, err
	}
	record, err := d.blobRecord(ctx, key)
	settings := thriftapi.BlobSettings{ACL: record.ACL, ReplicationFactor: record.ReplicationFactor}
	return thriftapi.BlobInfo{BlobSettings: settings, Version: blob.VersionOf(record.SHA256)}, err
}

func (d *daemon) BlobCopies(ctx context.Context, key string) (int, error) {
	if blob.IsTopologyFile(key) {
		file, err := d.topologyFile(ctx, key)
		if err != nil {
			return 0, err
		}
		return d.countCopies(ctx, d.dist, file.distID)
	}
	record, err := d.blobRecord(ctx, key)
	if err != nil {
		return 0, err
	}
	return d.countCopies(ctx, d.blobs.contents, record.Folder)
}

func (d *daemon) countCopies(ctx context.Context, s *shelf, folder string) (int, error) {
	replicas, err := s.replicas(d.state, ctx, d.self)
	if err != nil {
		return 0, err
	}
	return replicas.Count(folder), nil
}

// OpenBlob opens a user's blob, or for other daemons a file by its folder. That needs no ZooKeeper.
func (d *daemon) OpenBlob(ctx context.Context, key string) (file fs.File, err error) {
	switch name, isContents := strings.CutPrefix(key, thriftapi.ContentsPrefix); {
	case blob.IsTopologyFile(key):
		file, err = d.dist.Open(key)
	case isContents:
		file, err = d.blobs.contents.Open(name)
	default:
		err = repeatIfOvertaken(func() (err error) {
			file, err = d.openUsersBlob(ctx, key)
			return err
		}, leader.ErrOvertaken)
		return file, err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the nimbus at %s has %w: %.300q", d.self.Address(), thriftapi.ErrKeyNotFound, key)
	}
	return file, err
}

// openUsersBlob first copies the contents from a peer, if this nimbus lacks them.
func (d *daemon) openUsersBlob(ctx context.Context, key string) (file fs.File, _ error) {
	record, err := d.blobRecord(ctx, key)
	if err != nil {
		return nil, err
	}
	replicas, err := d.state.BlobReplicas(ctx, d.self)
	if err != nil {
		return nil, err
	}
	err = d.obtain(ctx, d.blobs.contents, record.Contents(), replicas.Sources(record.Folder))
	if err == nil {
		file, err = d.blobs.contents.Open(thriftapi.BlobKey(record.Folder, zkstate.BlobFile))
	}
	if err == nil {
		return file, nil
	}
	if now, _ := d.blobRecord(ctx, key); now.Folder != record.Folder {
		return nil, fmt.Errorf("the blob %q was %w", key, leader.ErrOvertaken)
	}
	// The cause is not wrapped: a peer's answer that it has no such file must not pass for the blob's absence.
	return nil, fmt.Errorf("this nimbus lacks the contents of the blob %q: start a nimbus that holds them, or use `storm blobstore update` (%s)", key, err.Error())
}
