package nimbus

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/galestream/gale/zkstate"
)

const (
	// keptDeletions is how many records of deleted blobs stay.
	keptDeletions = 1000
	// horizonKey, which no blob can have, is that of a record with the serial of the latest deletion that has been forgotten.
	horizonKey = "@forgotten"
)

// newestRecords returns, by key, whichever of two records is newer.
func newestRecords(shared, own map[string]zkstate.Blob) map[string]zkstate.Blob {
	newest := maps.Clone(shared)
	for key, record := range own {
		if record.Serial > newest[key].Serial {
			newest[key] = record
		}
	}
	return newest
}

// expiredDeletions returns the records of deleted blobs, but for the latest few.
func expiredDeletions(records map[string]zkstate.Blob, kept int) []zkstate.Blob {
	deletions := slices.DeleteFunc(slices.Collect(maps.Values(records)), func(record zkstate.Blob) bool {
		return record.Exists() || record.Key == horizonKey
	})
	slices.SortFunc(deletions, func(a, b zkstate.Blob) int { return cmp.Compare(a.Serial, b.Serial) })
	return deletions[:max(0, len(deletions)-kept)]
}

// missedDeletions returns those of a nimbus's own records whose blobs were deleted, and the deletion forgotten, while it
// was away. Only a nimbus that has heard of nothing since the horizon has any. For any other, ZooKeeper has lost the record.
func missedDeletions(shared, own map[string]zkstate.Blob) (missed []zkstate.Blob) {
	for key, record := range own {
		if record.Serial >= shared[horizonKey].Serial {
			return nil
		}
		if shared[key].Serial == 0 {
			missed = append(missed, record)
		}
	}
	return missed
}

// sharedRecords returns ZooKeeper's records, once the ledger has none left of blobs that are long deleted.
func (d *daemon) sharedRecords(ctx context.Context) (map[string]zkstate.Blob, error) {
	shared, err := d.state.Blobs(ctx)
	if err != nil {
		return nil, err
	}
	for _, record := range missedDeletions(shared, d.blobs.ledger.Records()) {
		if err := d.blobs.ledger.Forget(record); err != nil {
			return nil, err
		}
	}
	return shared, nil
}

// syncBlobs brings ZooKeeper's records, this nimbus's copies of them, and its folders of contents into step.
func (d *daemon) syncBlobs(ctx context.Context) error {
	// In this order: a folder's offer is withdrawn only once its record is written, so one of the two names it.
	present, err := d.blobs.contents.Settled()
	if err != nil {
		return err
	}
	if err := d.catchUp(ctx); err != nil {
		return err
	}
	replicas, err := d.state.BlobReplicas(ctx, d.self)
	if err != nil {
		return err
	}
	shared, err := d.sharedRecords(ctx)
	if err != nil {
		return err
	}
	records := newestRecords(shared, d.blobs.ledger.Records())

	var failures []error
	for _, deletion := range expiredDeletions(records, keptDeletions) {
		delete(records, deletion.Key)
		failures = append(failures, d.forgetDeletion(ctx, deletion))
	}
	wanted := replicas.Offered()
	for key, record := range records {
		if record.Serial > shared[key].Serial {
			failures = append(failures, d.restoreRecord(ctx, record))
		}
		if record.Exists() {
			wanted = append(wanted, record.Contents())
		}
	}
	failures = append(failures, d.obtainAll(ctx, d.blobs.contents, wanted, replicas))
	for _, record := range records {
		failures = append(failures, d.keepRecord(record))
	}
	return errors.Join(append(failures, d.removeUnnamed(present, wanted))...)
}

// keepRecord puts a record in the ledger once its contents are here. Until then the ledger keeps the former record, and
// so the former contents, which are better than none if both ZooKeeper and the other copies are lost.
func (d *daemon) keepRecord(record zkstate.Blob) error {
	if record.Exists() && !d.blobs.contents.Has(record.Folder) {
		return nil
	}
	return d.blobs.ledger.Keep(record)
}

// restoreRecord gives ZooKeeper a record that it has lost.
func (d *daemon) restoreRecord(ctx context.Context, record zkstate.Blob) error {
	_, err := d.state.EditBlob(ctx, record.Key, func(shared zkstate.Blob) (zkstate.Blob, error) {
		if shared.Serial >= record.Serial {
			return shared, nil
		}
		d.log.Info("restoring a blob's record, which ZooKeeper has lost", "key", record.Key)
		return record, nil
	})
	return err
}

func (d *daemon) forgetDeletion(ctx context.Context, deletion zkstate.Blob) error {
	_, err := d.state.EditBlob(ctx, horizonKey, func(horizon zkstate.Blob) (zkstate.Blob, error) {
		return zkstate.Blob{Key: horizonKey, Serial: max(horizon.Serial, deletion.Serial), Deleted: true}, nil
	})
	if err != nil {
		return err
	}
	_, err = d.state.EditBlob(ctx, deletion.Key, func(shared zkstate.Blob) (zkstate.Blob, error) {
		if shared.Serial > deletion.Serial {
			return shared, nil
		}
		return zkstate.Blob{}, nil
	})
	if err != nil {
		return err
	}
	return d.blobs.ledger.Forget(deletion)
}

// removeUnnamed removes those of the present folders that are neither wanted nor in the ledger.
func (d *daemon) removeUnnamed(present []string, wanted []zkstate.Dist) error {
	isNamed := map[string]bool{}
	for _, folder := range wanted {
		isNamed[folder.ID] = true
	}
	for _, record := range d.blobs.ledger.Records() {
		isNamed[record.Folder] = true
	}
	var failures []error
	for _, id := range present {
		if !isNamed[id] {
			failures = append(failures, d.blobs.contents.Remove(id))
		}
	}
	return errors.Join(failures...)
}
