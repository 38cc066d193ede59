package leader

import (
	"context"

	"github.com/galestream/gale/zkstate"
)

// EditJournal is [zkstate.Leader.EditJournal].
func (t *Term) EditJournal(ctx context.Context, name string, edit func(zkstate.JournalState) ([]byte, error)) error {
	return t.state.EditJournal(ctx, name, edit)
}

// DeleteJournals is [zkstate.Leader.DeleteJournals].
func (t *Term) DeleteJournals(ctx context.Context, name string, goWithIt func(other string) bool) error {
	return t.state.DeleteJournals(ctx, name, goWithIt)
}
