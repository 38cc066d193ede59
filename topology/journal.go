package topology

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/galestream/gale/internal/exact"
	"github.com/galestream/gale/internal/program"
)

// A Journal is a small JSON document in ZooKeeper, which outlives its topology. It has one writer: whoever claimed it
// last. It is for one goroutine at a time. In local mode it is kept in memory.
type Journal struct{ stored program.Journal }

// ClaimJournal takes over the journal called name, and returns its document, or nil if it has none. From then on no
// earlier claimant can write to it. A journal that another running topology has claimed is refused.
//
// Names are shared by the whole cluster, and with transactional records. `storm transactions reset NAME` deletes the
// journal NAME, and with it those whose names start with "NAME@".
func (t *Task) ClaimJournal(ctx context.Context, name string) (*Journal, []byte, error) {
	if name == "" {
		return nil, nil, errors.New("a journal needs a name")
	}
	stored, document, err := t.surroundings().Claim(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	return &Journal{stored}, document, nil
}

// Write replaces the document, which must be JSON of less than 1 MB: see [ExactJSON]. It fails once the journal has been
// claimed again, or the task has been moved. After an error the document may or may not have been replaced, except that
// after a [*JournalEditedError] it has not.
func (j *Journal) Write(ctx context.Context, document []byte) error {
	if !json.Valid(document) {
		return fmt.Errorf("a journal holds JSON, and %.80q is not", document)
	}
	err := j.stored.Write(ctx, document)
	if edited, ok := errors.AsType[*program.EditedError](err); ok {
		return &JournalEditedError{Document: edited.Document}
	}
	return err
}

// A JournalEditedError refuses a write that would undo an operator's edit unseen, such as `storm transactions skip`
// makes. The next write replaces the edited document.
type JournalEditedError struct {
	// Document is as the operator left it.
	Document []byte
}

// Error says that the journal was edited.
func (*JournalEditedError) Error() string { return "an operator has edited the journal" }

// ExactJSON is [json.Marshal] for a value that will be read back as a T. It refuses, by the field's name, what would not
// come back the same: a value in an unexported field, text that is not UTF-8, or a field whose name two embedded structs
// share. A field that is tagged json:"-" is left out.
func ExactJSON[T any](v T) ([]byte, error) { return exact.Marshal(&v, exact.AllowLeftOut) }
