package zkstate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"
)

// ErrNoJournal says that no journal has the name.
var ErrNoJournal = errors.New("no such journal")

// A JournalState is a journal as an operator sees it.
type JournalState struct {
	// Topology is the id of the one that claimed it last.
	Topology string
	// Running says that this topology still exists, and so may write.
	Running  bool
	Document []byte
}

// Journals returns the names of all journals, in order.
func (c *Client) Journals(ctx context.Context) ([]string, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	return l.journals(ctx)
}

func (l *link) journals(ctx context.Context) ([]string, error) {
	names, err := l.children(ctx, l.paths.of(journalsDir))
	for i, name := range names {
		names[i] = unescape(name)
	}
	slices.Sort(names)
	return names, err
}

// ReadJournal reads a journal without claiming it.
func (c *Client) ReadJournal(ctx context.Context, name string) (JournalState, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return JournalState{}, err
	}
	stored, state, err := l.readJournal(ctx, name)
	if err == nil && stored.record == nil {
		err = damagedJournal(l.paths.of(journalsDir, name))
	}
	return state, err
}

// readJournal gives the zero state for a journal that is damaged.
func (l *link) readJournal(ctx context.Context, name string) (node[journalRecord], JournalState, error) {
	at := l.paths.of(journalsDir, name)
	stored, err := readOnce[journalRecord](ctx, l, at)
	switch {
	case err != nil:
		return stored, JournalState{}, err
	case !stored.exists:
		return stored, JournalState{}, ErrNoJournal
	case stored.record == nil:
		return stored, JournalState{}, nil
	case stored.record.Version > recordVersion:
		return stored, JournalState{}, fmt.Errorf("the znode %s was written by a later version of Gale: upgrade nimbus", at)
	}
	owner, err := readOnce[Topology](ctx, l, l.paths.of(stormsDir, stored.record.Topology))
	return stored, JournalState{Topology: stored.record.Topology, Running: owner.exists, Document: stored.record.Document}, err
}

// EditJournal replaces a journal's document with what edit makes of it. If the journal is written or claimed meanwhile,
// edit is called again. The journal's writer keeps its claim, and learns of the edit when it next writes.
func (l *Leader) EditJournal(ctx context.Context, name string, edit func(JournalState) ([]byte, error)) error {
	at := l.link.paths.of(journalsDir, name)
	for {
		stored, state, err := l.link.readJournal(ctx, name)
		if err != nil {
			return err
		}
		if stored.record == nil {
			return damagedJournal(at)
		}
		stored.record.Edits++
		stored.record.Document, err = edit(state)
		if err != nil {
			return err
		}
		data, err := encode(stored.record)
		if err != nil {
			return err
		}
		_, err = l.write(ctx, setVersionOp(at, data, stored.stat.Version))
		if !errors.Is(err, zk.ErrBadVersion) {
			return err
		}
	}
}

// DeleteJournals deletes the journal called name, and the others that goWithIt picks. It refuses while the topology
// that claimed one of them is running. The one called name goes last, so that a call that is cut short can be repeated.
func (l *Leader) DeleteJournals(ctx context.Context, name string, goWithIt func(other string) bool) error {
	others, err := l.link.journals(ctx)
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(other string) bool { return other == name || !goWithIt(other) })
	var deletions []op
	var unchanged op
	for _, journal := range append(others, name) {
		stored, state, err := l.link.readJournal(ctx, journal)
		if err != nil {
			return err
		}
		if state.Running {
			return fmt.Errorf("topology %s is using it: kill that, and wait until it has left `storm list`", state.Topology)
		}
		at := l.link.paths.of(journalsDir, journal)
		deletions = append(deletions, newOp(&zk.DeleteRequest{Path: at, Version: stored.stat.Version}, at, nil))
		unchanged = checkOp(at, stored.stat.Version)
	}
	for run := range slices.Chunk(deletions, deletionsAtOnce) {
		_, err := l.write(ctx, append([]op{unchanged}, run...)...)
		if errors.Is(err, zk.ErrBadVersion) {
			return errors.New("a topology has just begun to use it")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deletionsAtOnce keeps a request within ZooKeeper's limit, even if the names are long.
const deletionsAtOnce = 500
