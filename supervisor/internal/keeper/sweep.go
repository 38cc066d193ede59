package keeper

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

// A sweeper deletes the files of one shelf that no checkpoint needs.
//
// It lists the files before it reads a state's record, so the record is at least as new as every file. A commit that
// comes later does no harm, nor does a pin of it: what is garbage under one committed manifest stays so under the next.
type sweeper struct {
	*Keeper
	shelf     shelf
	manifests manifests
}

// passIfChosen leaves a shared store to one of the supervisors that have it. Two at once would only waste requests.
func (s *sweeper) passIfChosen(ctx context.Context) error {
	peers, err := s.Cluster.StatePeers(ctx)
	first := slices.IndexFunc(peers, func(p vault.Peer) bool { return p.Shared == s.Self.Shared })
	if first < 0 || peers[first].ID != s.Self.ID {
		return err
	}
	return s.pass(ctx)
}

func (s *sweeper) pass(ctx context.Context) error {
	s.manifests.beginPass()
	all, err := s.shelf.listAll(ctx)
	if err != nil || len(all) == 0 {
		return err
	}
	var problems []error
	for state, files := range all {
		problems = append(problems, about(state, s.sweep(ctx, state, files)))
	}
	return errors.Join(problems...)
}

func (s *sweeper) sweep(ctx context.Context, state vault.State, files []vault.Held) error {
	record, err := s.latestRecord(ctx, state)
	if err != nil {
		return err
	}
	isDropped := record.IsDropped(state.ID)
	defer s.shelf.tidy(state, isDropped)
	if isDropped {
		return s.remove(ctx, state, files)
	}
	if record.ID != state.ID || len(files) == 0 {
		return nil // ZooKeeper has forgotten this state, so the files may be all that is left of it
	}
	needs, unread := s.needsOf(ctx, state, record, &s.manifests)
	garbage := slices.DeleteFunc(files, func(file vault.Held) bool { return !needs.isGarbage(file.Name) })
	if len(garbage) == 0 {
		return unread
	}
	// Reading manifests can take a while, and a restore in that time may have a use for old files again.
	now, err := s.latestRecord(ctx, state)
	if err != nil || !hasOnlyMovedOn(record, now) {
		return err
	}
	return errors.Join(unread, s.remove(ctx, state, garbage))
}

func (s *sweeper) latestRecord(ctx context.Context, state vault.State) (zkstate.StateRecord, error) {
	if err := s.Cluster.Sync(ctx); err != nil {
		return zkstate.StateRecord{}, err
	}
	return s.Cluster.ReadState(ctx, state.Name)
}

// hasOnlyMovedOn reports whether nothing but runs and commits has come between two readings of a record.
func hasOnlyMovedOn(before, after zkstate.StateRecord) bool {
	isSamePin := func(a, b manifest.Checkpoint) bool { return isSame(a.Manifest, b.Manifest) }
	return before.ID == after.ID && before.Lineage == after.Lineage && slices.EqualFunc(before.Pins(), after.Pins(), isSamePin)
}

// removalsAtOnce lets the sweep keep up with the commits where each removal is a request to a distant store.
const removalsAtOnce = 16

// remove tries every file, and returns the first error.
func (s *sweeper) remove(ctx context.Context, state vault.State, files []vault.Held) error {
	var removals errgroup.Group
	removals.SetLimit(removalsAtOnce)
	for _, file := range files {
		removals.Go(func() error { return s.shelf.remove(ctx, state, file.Name) })
	}
	return removals.Wait()
}
