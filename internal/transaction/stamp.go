package transaction

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Stamp tells a batch from every other. A txid alone does not: a record that is lost, or restored from a backup, gives
// the same txids to other batches.
type Stamp struct {
	TxID int64
	// Planner is the id of the coordinator that planned the batch, or "" if only the txid is known.
	Planner string
}

// String gives "TXID@PLANNER", or the txid alone. Stores keep this text.
func (s Stamp) String() string {
	if s.Planner == "" {
		return strconv.FormatInt(s.TxID, 10)
	}
	return fmt.Sprintf("%d@%s", s.TxID, s.Planner)
}

// ParseStamp reads what [Stamp.String] gives. The empty text is the stamp before the first batch.
func ParseStamp(text string) (Stamp, error) {
	number, planner, _ := strings.Cut(cmp.Or(text, "0"), "@")
	txid, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return Stamp{}, fmt.Errorf("%.80q is neither a batch's stamp nor a txid", text)
	}
	return Stamp{txid, planner}, nil
}

// maxPlanners is how many coordinators a lineage remembers.
const maxPlanners = 64

// A Planner is a coordinator. It planned the txids from First up to the next planner's.
type Planner struct {
	ID    string `json:"id"`
	First int64  `json:"first"`
}

// A Lineage lists the latest planners of a record, oldest first.
type Lineage []Planner

// Extend returns the lineage with a new planner, who plans the txids from first on.
func (l Lineage) Extend(first int64) Lineage {
	plannedNothing := func(p Planner) bool { return p.First >= first }
	extended := slices.DeleteFunc(slices.Clone(l), plannedNothing)
	extended = append(extended, Planner{ID: rand.Text()[:12], First: first})
	return extended[max(0, len(extended)-maxPlanners):]
}

// StampOf returns the stamp of a txid. It has no planner if the lineage does not reach back that far.
func (l Lineage) StampOf(txid int64) Stamp {
	for _, p := range slices.Backward(l) {
		if p.First <= txid {
			return Stamp{txid, p.ID}
		}
	}
	return Stamp{TxID: txid}
}

// Has reports whether s is known to be the stamp of one of this record's batches.
func (l Lineage) Has(s Stamp) bool { return s.Planner != "" && l.StampOf(s.TxID) == s }

// Admits reports whether a store whose latest batch is stored may take the batch txid. It may not if it is ahead of txid,
// or if this record gave the stored txid to another batch. A bare txid is that of a batch from before there were stamps,
// so it is another batch too if one of these planners has planned that txid.
func (l Lineage) Admits(stored Stamp, txid int64) bool {
	if stored.TxID > txid {
		return false
	}
	own := l.StampOf(stored.TxID)
	return own.Planner == "" || own == stored
}
