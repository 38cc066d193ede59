package keyed

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/internal/store"
)

// RetriesState is the name under which the store has the tuples that await a retry.
const RetriesState = "__retries"

// A Retry is a tuple that awaits a retry. After a rescale it goes to the task that owns its hash. A hash that is not the
// task's own, as for a tuple without a key, is replaced by one that is.
type Retry struct {
	Hash uint64
	// Watermark is the one at which the retry held its task.
	Watermark int64
	Data      []byte
}

// watermarkSize is that of the watermark with which a stored retry begins.
const watermarkSize = 8

// Restored returns the component's watermark in the checkpoint that the run began with, and the task's retries, in their order.
// It is called before the first [Task.Freeze].
func (t *Task) Restored() (watermark int64, retries []Retry, err error) {
	err = t.do(func() {
		for _, entry := range t.loadRetries() {
			own := int64(binary.BigEndian.Uint64(entry.Value))
			retries = append(retries, Retry{entry.Hash, own, bytes.Clone(entry.Value[watermarkSize:])})
		}
	})
	return t.watermark, retries, err
}

func (t *Task) loadRetries() (entries []store.Entry) {
	t.retries, t.hasRetries = nil, true
	for entry, err := range t.store.Scan(store.Key{State: RetriesState}) {
		t.must(RetriesState, err)
		entries = append(entries, entry)
		t.retries = append(t.retries, store.Key{State: RetriesState, Hash: entry.Hash, Subkey: bytes.Clone(entry.Subkey)})
	}
	slices.SortStableFunc(entries, func(a, b store.Entry) int { return bytes.Compare(a.Subkey, b.Subkey) })
	return entries
}

// writeRetries replaces those in the store.
func (t *Task) writeRetries(retries []Retry) {
	if !t.hasRetries {
		t.loadRetries()
	}
	for _, key := range t.retries {
		t.write(&store.Entry{Key: key, Deleted: true}, store.Unknown)
	}
	t.retries = nil
	for _, retry := range retries {
		key := store.Key{State: RetriesState, Hash: retry.Hash, Subkey: t.appendSerial(nil)}
		if own := t.setup.Range; key.Hash < own.First || key.Hash > own.Last {
			key.Hash = own.First
		}
		stored := binary.BigEndian.AppendUint64(nil, uint64(retry.Watermark))
		t.write(&store.Entry{Key: key, Value: append(stored, retry.Data...)}, store.Unknown)
		t.retries = append(t.retries, key)
	}
}
