package nimbus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi"
)

// A key's ending alone does not make a blob an archive: a topology must ask to have it unpacked. So an archive is checked
// when either of the two meets the other, at an update and at a submission.

// archivePatience is how long a caller waits for the check. What is too large for that is left to the supervisors.
const archivePatience = 5 * time.Second

// checkArchive returns an error only if the file at path is sure to be one that m cannot unpack.
func checkArchive(ctx context.Context, m blob.Mapping, path string) error {
	ctx, cancel := context.WithTimeout(ctx, archivePatience)
	defer cancel()
	err := m.Check(ctx, path, blob.DefaultLimits)
	if errors.Is(err, blob.ErrBadArchive) {
		return err
	}
	return nil
}

// checkUpdate keeps a bad archive from replacing one that a topology unpacks, since no new worker could then start.
func (d *daemon) checkUpdate(ctx context.Context, key, path string) error {
	unpacked := blob.Mapping{Key: key, Uncompress: true}
	if !unpacked.Unpacks() {
		return nil
	}
	user, err := d.unpackerOf(ctx, key)
	if err != nil || user == "" {
		return err
	}
	if err := checkArchive(ctx, unpacked, path); err != nil {
		return fmt.Errorf("the blob %q stays as it was, since %s unpacks it and %w", key, user, err)
	}
	return nil
}

// unpackerOf returns the name of a topology that unpacks the blob, or "".
func (d *daemon) unpackerOf(ctx context.Context, key string) (string, error) {
	cluster, err := d.cluster(ctx)
	if err != nil {
		return "", err
	}
	unpacksIt := func(m blob.Mapping) bool { return m.Key == key && m.Unpacks() }
	for _, t := range cluster.Topologies {
		if !usesBlob(t.Topology, key) {
			continue
		}
		for _, dist := range t.Dists() {
			// A topology whose files are damaged holds up no update.
			conf, _ := d.readConf(ctx, dist.ID)
			if slices.ContainsFunc(config.StoredBlobs(conf), unpacksIt) {
				return t.Topology.Name, nil
			}
		}
	}
	return "", nil
}

// checkArchives refuses a topology that would unpack a bad archive.
func (d *daemon) checkArchives(ctx context.Context, conf config.Config) error {
	ctx, cancel := context.WithTimeout(ctx, archivePatience)
	defer cancel()
	for _, m := range config.BlobMap.Get(conf) {
		if !m.Unpacks() {
			continue
		}
		record, err := d.blobRecord(ctx, m.Key)
		if err != nil { // the time is up, or the submission will meet the same error
			continue
		}
		if err := checkArchive(ctx, m, d.blobs.contents.ContentsPath(record.Folder)); err != nil {
			return fmt.Errorf("%w: the blob %q: %w. Mend it, and use `storm blobstore update`", thriftapi.ErrInvalidTopology, m.Key, err)
		}
	}
	return nil
}
