package nimbus

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// blobKeysOf lists the blobs that a topology with this configuration uses.
func blobKeysOf(conf config.Config) []string { return blob.Keys(config.BlobMap.Get(conf)) }

// reserveBlobs refuses a topology whose blobs it could not have. Otherwise none of them can be deleted until release is
// called, by when the topology's record names them.
func (d *daemon) reserveBlobs(ctx context.Context, keys []string) (release func(), _ error) {
	if len(keys) == 0 {
		return func() {}, nil
	}
	d.blobs.changing.Lock()
	defer d.blobs.changing.Unlock()
	if err := d.checkUsable(ctx, keys); err != nil {
		return nil, err
	}
	for _, key := range keys {
		d.blobs.reserved[key]++
	}
	return func() {
		d.blobs.changing.Lock()
		defer d.blobs.changing.Unlock()
		for _, key := range keys {
			d.blobs.reserved[key]--
			if d.blobs.reserved[key] == 0 {
				delete(d.blobs.reserved, key)
			}
		}
	}, nil
}

func (d *daemon) checkUsable(ctx context.Context, keys []string) error {
	records, err := d.blobRecords(ctx)
	if err != nil {
		return err
	}
	cluster, err := d.state.Cluster(ctx)
	if err != nil {
		return err
	}
	var problems []error
	for _, key := range keys {
		if !records[key].Exists() {
			problems = append(problems, fmt.Errorf("%s names the blob %q, which does not exist: use `storm blobstore create` first", config.BlobMap.Name, key))
		}
	}
	if scheduler.NoneFetchesBlobs(cluster.Supervisors) {
		problems = append(problems, errors.New(scheduler.NoBlobs))
	}
	if problems != nil {
		return fmt.Errorf("%w: %w", thriftapi.ErrInvalidTopology, errors.Join(problems...))
	}
	return nil
}

func (d *daemon) DeleteBlob(ctx context.Context, key string) error {
	if blob.IsTopologyFile(key) {
		file, err := d.topologyFile(ctx, key)
		if err != nil {
			return err
		}
		return usedBy(key, file.topology)
	}
	d.blobs.changing.Lock()
	defer d.blobs.changing.Unlock()
	if d.blobs.reserved[key] > 0 {
		return usedBy(key, "a topology that is being submitted")
	}
	cluster, err := d.cluster(ctx)
	if err != nil {
		return err
	}
	for _, t := range cluster.Topologies {
		if usesBlob(t.Topology, key) {
			return usedBy(key, t.Topology.Name)
		}
	}
	err = d.editExisting(ctx, key, func(record *zkstate.Blob) { *record = zkstate.Blob{Deleted: true} })
	if err == nil {
		d.log.Info("deleted a blob", "key", key)
	}
	return err
}

// usesBlob counts both sides of a change, since either may be the one that stays.
func usesBlob(t zkstate.Topology, key string) bool {
	return slices.Contains(t.Blobs, key) || t.Change != nil && slices.Contains(t.Change.Alternate.Blobs, key)
}

func usedBy(key, topology string) error {
	return fmt.Errorf("the blob %q is %w by %s: kill that first, or replace it with one that does without", key, thriftapi.ErrBlobInUse, topology)
}
