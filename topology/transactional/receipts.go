package transactional

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/internal/transaction"
	"github.com/galestream/gale/topology"
)

// Confirmed returns the last txid before this batch's that a store has confirmed to this task, or to those before it in
// its place; or 0 if there is none. A store that lacks that txid has lost a write, as one can that crashes or fails over.
// A gap in its txids would prove nothing, since the task may have had nothing to write.
//
// Store is its name, and address is where it is now, or "" if that cannot change. A store that turns up at another
// address owes what it confirmed at the last. But if one run of the task writes a name at several addresses, those are
// separate stores. A task remembers the 256 that it wrote last.
// Confirmed is for a committer's Finish.
func (b *Batch) Confirmed(ctx context.Context, store, address string) (txid int64, err error) {
	commit := b.sent.commit
	if commit == nil {
		return 0, onlyInCommit("Batch.Confirmed")
	}
	r := commit.receipts
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(ctx); err != nil {
		return 0, err
	}
	return r.before(store, address, b.TxID(), commit.lineage), nil
}

// Confirm notes that a store has taken this batch, for [Batch.Confirmed]. It is for a committer's Finish. The note is
// written to ZooKeeper when that returns, and before the batch counts as committed.
func (b *Batch) Confirm(ctx context.Context, store, address string) error {
	commit := b.sent.commit
	if commit == nil {
		return onlyInCommit("Batch.Confirm")
	}
	r := commit.receipts
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(ctx); err != nil {
		return err
	}
	r.add(store, address, b.TxID(), commit.lineage)
	return nil
}

// maxReceipts is how many stores a task remembers: those that it wrote last.
const maxReceipts = 256

// A receipt has the last two txids that a store has confirmed. It has the planner of the latest, so that it lapses if
// the record begins anew.
type receipt struct {
	Latest  int64  `json:"latest"`
	Before  int64  `json:"before,omitempty"`
	Planner string `json:"planner"`
	// Store is the hash of the name alone. Separate says that the task has other stores of that name, at other addresses.
	Store    string `json:"store"`
	Separate bool   `json:"separate,omitempty"`
	// isFresh says that this run of the task has written the store.
	isFresh bool
}

// receipts are those of one committer's task, which keeps them in a journal of its own. A task that asks for none has
// no journal.
type receipts struct {
	task *topology.Task
	name string

	mu sync.Mutex
	// journal is nil until it has been claimed, and byStore is its document.
	journal *topology.Journal
	byStore map[string]receipt
	unsaved bool
}

func newReceipts(record string, task *topology.Task) *receipts {
	return &receipts{task: task, name: transaction.JournalBeside(record, task.Component(), strconv.Itoa(task.Index()))}
}

// receiptKey is a hash, since a store's name may be long.
func receiptKey(parts ...string) string {
	return strconv.FormatUint(xxh3.HashString(fmt.Sprintf("%q", parts)), 36)
}

// before returns the last txid before this one that a store has confirmed, here or at an address that it has left.
// The caller holds mu.
func (r *receipts) before(store, address string, txid int64, lineage transaction.Lineage) int64 {
	own, name := r.byStore[receiptKey(store, address)], receiptKey(store)
	owed := own.before(txid, lineage)
	if own.Separate || own.isFresh {
		return owed
	}
	for _, other := range r.byStore {
		if other.Store == name && !other.Separate && !other.isFresh {
			owed = max(owed, other.before(txid, lineage))
		}
	}
	return owed
}

// before passes over txid itself, whose loss does no harm since it is being written again.
func (kept receipt) before(txid int64, lineage transaction.Lineage) int64 {
	switch {
	case !lineage.Has(transaction.Stamp{TxID: kept.Latest, Planner: kept.Planner}):
		return 0
	case kept.Latest < txid:
		return kept.Latest
	}
	return kept.Before
}

// add notes that a store has confirmed txid. The caller holds mu.
func (r *receipts) add(store, address string, txid int64, lineage transaction.Lineage) {
	key := receiptKey(store, address)
	added := receipt{
		Latest: txid, Before: r.before(store, address, txid, lineage), Planner: lineage.StampOf(txid).Planner,
		Store: receiptKey(store), Separate: r.byStore[key].Separate, isFresh: true,
	}
	for otherKey, other := range r.byStore {
		if otherKey != key && other.Store == added.Store && (other.isFresh || other.Separate) {
			other.Separate, added.Separate = true, true
			r.byStore[otherKey] = other
		}
	}
	r.byStore[key] = added
	r.unsaved = true
}

// load claims and reads the journal, unless that has been done. The caller holds mu.
func (r *receipts) load(ctx context.Context) error {
	if r.journal != nil {
		return nil
	}
	byStore := map[string]receipt{}
	journal, err := openJournal(ctx, r.task, r.name, &byStore)
	if err != nil {
		return err
	}
	r.journal, r.byStore = journal, byStore
	return nil
}

// save stores the new receipts. The batch must not count as committed until it has succeeded.
func (r *receipts) save(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.unsaved {
		return nil
	}
	r.unsaved = false
	r.forgetOldest()
	document, _ := json.Marshal(r.byStore) // they have only strings and numbers
	if err := r.journal.Write(ctx, document); err != nil {
		r.journal = nil // the replay starts from what the journal has
		return fmt.Errorf("saving the transactional state %q: %w", r.name, err)
	}
	return nil
}

func (r *receipts) forgetOldest() {
	excess := len(r.byStore) - maxReceipts
	if excess <= 0 {
		return
	}
	oldestFirst := slices.SortedFunc(maps.Keys(r.byStore), func(a, b string) int {
		return cmp.Compare(r.byStore[a].Latest, r.byStore[b].Latest)
	})
	for _, key := range oldestFirst[:excess] {
		delete(r.byStore, key)
	}
}
