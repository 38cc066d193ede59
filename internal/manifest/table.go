package manifest

import (
	"cmp"
	"math"

	"github.com/galestream/gale/internal/keyspace"
)

// A Table says where some sorted entries of one state are, and enough about them to plan reads and merges without opening the file.
type Table struct {
	File   string `json:"file"`
	Offset int64  `json:"offset,omitempty"`
	Size   int64  `json:"size"`
	// The table counts only for the hashes from FirstHash to LastHash. It may hold others, from before a rescale.
	FirstHash uint64 `json:"first_hash,omitempty"`
	LastHash  uint64 `json:"last_hash,omitempty"`
	// Layer is higher in a newer table. Those of one layer have no key in common.
	Layer int `json:"layer,omitempty"`
	// From and To are where the first and the last entry are.
	From Position `json:"from,omitzero"`
	To   Position `json:"to,omitzero"`

	// Bytes and Entries estimate how much of the table counts, and Expiring how many of those bytes have an expiry.
	Bytes    int64 `json:"bytes"`
	Entries  int64 `json:"entries"`
	Expiring int64 `json:"expiring,omitempty"`
	// Stale is when a third of the entries with an expiry have expired, in Unix milliseconds.
	Stale int64 `json:"stale,omitempty"`
}

// A Position is the part of a key by which it is sorted first.
type Position struct {
	Order uint64 `json:"order,omitempty"`
	Hash  uint64 `json:"hash,omitempty"`
}

// Compare returns -1, 0 or 1 as p is before, at or after other.
func (p Position) Compare(other Position) int {
	if p.Order != other.Order {
		return cmp.Compare(p.Order, other.Order)
	}
	return cmp.Compare(p.Hash, other.Hash)
}

// Counts reports whether t counts for a hash.
func (t *Table) Counts(hash uint64) bool { return t.FirstHash <= hash && hash <= t.LastHash }

// Cut returns t as it counts within r, or false if it does not count there at all.
func (t Table) Cut(r keyspace.Range) (Table, bool) {
	first, last := max(t.FirstHash, r.First), min(t.LastHash, r.Last)
	if first > last {
		return Table{}, false
	}
	share := (float64(last-first) + 1) / (float64(t.LastHash-t.FirstHash) + 1)
	scale := func(n int64) int64 { return int64(math.Ceil(float64(n) * share)) }
	t.FirstHash, t.LastHash = first, last
	t.Bytes, t.Entries, t.Expiring = scale(t.Bytes), scale(t.Entries), scale(t.Expiring)
	return t, true
}
