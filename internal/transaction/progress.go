// Package transaction is the stored form of a transactional record: the coordinator's document, the stamps in it, and
// the names of the journals beside it. The coordinator, nimbus and the storm command must agree on those. It is only
// data, and knows nothing of the engine.
package transaction

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Progress is the document in a coordinator's journal. Later releases must read it.
type Progress struct {
	// Epoch counts the coordinators that there have been.
	Epoch int64 `json:"epoch"`
	// Committed is the last txid that is, and Last its plan.
	Committed int64           `json:"committed"`
	Last      json.RawMessage `json:"last,omitempty"`
	// Open has the plans of the txids that follow.
	Open []json.RawMessage `json:"open"`
	// Planners is empty if the coordinator is of the first release.
	Planners Lineage `json:"planners,omitempty"`
	// Committing says that stores may hold a part of the oldest open batch.
	Committing bool `json:"committing,omitempty"`
	// Failure is that of the oldest open batch, if it has failed.
	Failure *Failure `json:"failure,omitempty"`
	// Skip is an order that the coordinator has yet to carry out.
	Skip *Skip `json:"skip,omitempty"`
	// Skipped is the latest txid that was given up.
	Skipped int64 `json:"skipped,omitempty"`
}

// A Failure says why a batch is not committed.
type Failure struct {
	Attempts int64     `json:"attempts"`
	Since    time.Time `json:"since"`
	// Cause is that of the latest attempt.
	Cause string `json:"cause"`
	// Batch is the plan in words.
	Batch string `json:"batch"`
}

// A Skip is an operator's order to give up the oldest open batch.
type Skip struct {
	TxID int64 `json:"txid"`
	// OnlyMissing gives up only the records that the source no longer has. The rest are replayed.
	OnlyMissing bool `json:"only_missing,omitempty"`
}

// Oldest returns the first txid that is not committed.
func (p *Progress) Oldest() int64 { return p.Committed + 1 }

// Next returns the first txid that is not planned.
func (p *Progress) Next() int64 { return p.Oldest() + int64(len(p.Open)) }

// CloseOldest moves past the oldest open batch. An order to skip it lapses.
func (p *Progress) CloseOldest() {
	p.Committed++
	p.Last, p.Open = p.Open[0], p.Open[1:]
	p.Committing, p.Failure, p.Skip = false, nil, nil
}

// Order notes an order to skip, or says why it cannot be carried out.
func (p *Progress) Order(skip Skip) error {
	switch {
	case skip.TxID <= p.Committed:
		return fmt.Errorf("txid %d is already committed or skipped", skip.TxID)
	case len(p.Open) == 0:
		return fmt.Errorf("txid %d is not open, and no other is", skip.TxID)
	case skip.TxID != p.Oldest():
		return fmt.Errorf("only the oldest open batch can be skipped, which is txid %d", p.Oldest())
	}
	p.Skip = &skip
	return nil
}

// Obey carries out the order. No attempt at its batch may be under way.
func (p *Progress) Obey() {
	if p.Skip.OnlyMissing {
		p.Committing, p.Skip = false, nil
		return
	}
	p.Skipped = p.Skip.TxID
	p.CloseOldest()
}

// taskSeparator cannot be in the name of a record.
const taskSeparator = "@"

// JournalBeside names a journal that a task keeps beside the record called name.
func JournalBeside(name string, parts ...string) string {
	return name + taskSeparator + strings.Join(parts, taskSeparator)
}

// RecordOf returns the name of the record that a journal is, or is kept beside.
func RecordOf(journal string) string {
	name, _, _ := strings.Cut(journal, taskSeparator)
	return name
}
