package program

import (
	"bytes"
	"context"
	"errors"
	"sync"
)

// A Journal is a small JSON document that outlives its topology, and has one writer: whoever claimed it last.
type Journal interface {
	// Write replaces the document. After an error it may or may not have, except that after an [EditedError] it has not.
	Write(ctx context.Context, document []byte) error
}

// An EditedError refuses a write that would undo an operator's edit unseen. The next write replaces the edited document.
type EditedError struct{ Document []byte }

func (*EditedError) Error() string { return "an operator has edited it" }

// MemoryJournals stand in for ZooKeeper's in local mode.
type MemoryJournals struct {
	mu     sync.Mutex
	byName map[string]*memoryJournal
}

type memoryJournal struct {
	all      *MemoryJournals
	name     string
	document []byte
}

// Claim is [Surroundings.Claim].
func (m *MemoryJournals) Claim(_ context.Context, name string) (Journal, []byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	j := &memoryJournal{all: m, name: name}
	if m.byName == nil {
		m.byName = map[string]*memoryJournal{}
	} else if earlier := m.byName[name]; earlier != nil {
		j.document = earlier.document
	}
	m.byName[name] = j
	return j, bytes.Clone(j.document), nil
}

func (j *memoryJournal) Write(_ context.Context, document []byte) error {
	j.all.mu.Lock()
	defer j.all.mu.Unlock()
	if j.all.byName[j.name] != j {
		return errors.New("another topology has taken it over")
	}
	j.document = bytes.Clone(document)
	return nil
}
