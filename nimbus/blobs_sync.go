package nimbus

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/galestream/gale/zkstate"
)

// keptDeletions is how many records of deleted blobs stay. A nimbus that misses more brings the oldest of them back.
const keptDeletions = 1000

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
	deletions := slices.DeleteFunc(slices.Collect(maps.Values(records)), zkstate.Blob.Exists)
	slices.SortFunc(deletions, func(a, b zkstate.Blob) int { return cmp.Compare(a.Serial, b.Serial) })
	return deletions[:max(0, len(deletions)-kept)]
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
	shared, err := d.state.Blobs(ctx)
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
	_, err := d.state.EditBlob(ctx, deletion.Key, func(shared zkstate.Blob) (zkstate.Blob, error) {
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
