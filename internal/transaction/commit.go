package transaction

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

	"github.com/galestream/gale/internal/program"
)

// A Commit is one task's part in one attempt to commit a batch. The context of a committer's Finish has it.
type Commit struct {
	// Name is that of the record.
	Name          string
	TxID, Attempt int64
	Lineage       Lineage
	Writer        *Writer
}

type commitKey struct{}

// WithCommit returns a context in which [CommitFrom] finds c.
func WithCommit(ctx context.Context, c *Commit) context.Context {
	return context.WithValue(ctx, commitKey{}, c)
}

// CommitFrom returns the commit that ctx belongs to, or nil.
func CommitFrom(ctx context.Context) *Commit {
	c, _ := ctx.Value(commitKey{}).(*Commit)
	return c
}

// Stamp returns the batch's.
func (c *Commit) Stamp() Stamp { return c.Lineage.StampOf(c.TxID) }

// A Receipt has the last two txids that a store has confirmed to a writer.
type Receipt struct {
	Latest int64 `json:"latest"`
	Before int64 `json:"before,omitempty"`
}

// Owed returns the txid that the store must still have when it is given txid. The loss of txid itself does no harm,
// since it is being written again.
func (r Receipt) Owed(txid int64) int64 {
	if r.Latest < txid {
		return r.Latest
	}
	return r.Before
}

// With returns the receipt after the store has confirmed txid.
func (r Receipt) With(txid int64) Receipt { return Receipt{Latest: txid, Before: r.Owed(txid)} }

// maxReceipts is how many stores a writer remembers: those that it wrote last.
const maxReceipts = 256

// A keptReceipt has the planner of its latest txid, so that it lapses if the record begins anew.
type keptReceipt struct {
	Receipt
	Planner string `json:"planner"`
}

// A Writer is a committer's task. It keeps receipts in a journal of its own, since a gap in a store's txids proves
// nothing: the task may have had nothing to write. A task that asks for no receipt has no journal.
type Writer struct {
	// ID is the same for every task that takes this one's place.
	ID      string
	journal string
	claim   program.Claim

	mu      sync.Mutex
	claimed program.Journal
	// receipts is the journal's document. It is by the hash of a store's name, which may be long.
	receipts map[string]keptReceipt
	unsaved  bool
}

// NewWriter returns the writer for a task of the record called name.
func NewWriter(name, component string, index int, claim program.Claim) *Writer {
	return &Writer{ID: fmt.Sprint(component, "/", index), journal: taskJournal(name, component, strconv.Itoa(index)), claim: claim}
}

func receiptKey(store string) string { return strconv.FormatUint(xxh3.HashString(store), 36) }

// Receipt returns what the store has confirmed to this task, or to those before it in its place.
func (c *Commit) Receipt(ctx context.Context, store string) (Receipt, error) {
	w := c.Writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.load(ctx); err != nil {
		return Receipt{}, fmt.Errorf("opening the transactional state %q: %w", w.journal, err)
	}
	kept := w.receipts[receiptKey(store)]
	if !c.Lineage.Has(Stamp{kept.Latest, kept.Planner}) {
		return Receipt{}, nil
	}
	return kept.Receipt, nil
}

// Confirm notes that the store has taken the batch. Earlier is what [Commit.Receipt] returned.
func (c *Commit) Confirm(store string, earlier Receipt) {
	w := c.Writer
	w.mu.Lock()
	defer w.mu.Unlock()
	w.receipts[receiptKey(store)] = keptReceipt{earlier.With(c.TxID), c.Stamp().Planner}
	w.unsaved = true
}

func (w *Writer) load(ctx context.Context) error {
	if w.claimed != nil {
		return nil
	}
	journal, document, err := w.claim(ctx, w.journal)
	if err != nil {
		return err
	}
	receipts := map[string]keptReceipt{}
	if document != nil {
		if err := json.Unmarshal(document, &receipts); err != nil {
			return err
		}
	}
	w.claimed, w.receipts = journal, receipts
	return nil
}

// Save stores the new receipts. The batch must not count as committed until it has succeeded.
func (w *Writer) Save(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.unsaved {
		return nil
	}
	w.unsaved = false
	w.forgetOldest()
	document, _ := json.Marshal(w.receipts) // they have only strings and numbers
	if err := w.claimed.Write(ctx, document); err != nil {
		w.claimed = nil // the replay starts from what the journal has
		return fmt.Errorf("saving the transactional state %q: %w", w.journal, err)
	}
	return nil
}

func (w *Writer) forgetOldest() {
	excess := len(w.receipts) - maxReceipts
	if excess <= 0 {
		return
	}
	oldestFirst := slices.SortedFunc(maps.Keys(w.receipts), func(a, b string) int {
		return cmp.Compare(w.receipts[a].Latest, w.receipts[b].Latest)
	})
	for _, key := range oldestFirst[:excess] {
		delete(w.receipts, key)
	}
}
