package nimbus

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/nimbus/internal/leader"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// replaceWait returns the pause that a submitted configuration asks of a replace, or nil for a drain.
func replaceWait(submitted config.Config) (*time.Duration, error) {
	secs, isSet := config.ReplaceWait.Lookup(submitted)
	if !isSet {
		_, err := config.NormalizeValue(config.ReplaceWait.Name, submitted[config.ReplaceWait.Name])
		return nil, err
	}
	return new(time.Duration(secs) * time.Second), nil
}

// replace puts an admitted submission in the place of a running topology, which keeps its id and its status.
// It returns the outcome, though the change needs neither this call nor this nimbus to reach one.
func (d *daemon) replace(ctx context.Context, term *leader.Term, running zkstate.TopologyState, s thriftapi.Submission, p lifecycle.Proposal) error {
	if p.Wait != nil && lifecycle.CheckChangeable(running.Topology) != nil {
		return d.seeOut(ctx, term, running, *p.Wait)
	}
	inherited, err := d.inherit(ctx, s, &running)
	if err != nil {
		return err
	}
	p.Replace, p.DistributeFirst = true, true
	p.Fresh, p.Forgotten = inherited.fresh, inherited.forgotten
	p.Heirs, p.DiscardsRows = heirsOf(s), s.State.DiscardRows
	revision, err := d.beginRevision(ctx, term, running, p, d.draftOf(s))
	if err != nil {
		return err
	}
	stopping := fmt.Errorf("this nimbus is stopping, and the next leader will finish replacing %s: `storm get-errors` shows a rollback", s.Name)
	return d.await(ctx, running.ID, stopping, func(t *zkstate.TopologyState) (bool, error) { return lifecycle.Outcome(t, revision) })
}

// seeOut shortens the pause of the change that is under way, and fails with [leader.ErrOvertaken] once that has ended.
func (d *daemon) seeOut(ctx context.Context, term *leader.Term, running zkstate.TopologyState, wait time.Duration) error {
	name := running.Topology.Name
	err := term.Change(ctx, name, func(t zkstate.Topology) (zkstate.Topology, error) { return lifecycle.Shorten(t, wait, time.Now()), nil })
	if err != nil {
		return explainDoubt(err)
	}
	stopping := fmt.Errorf("this nimbus is stopping, and had not begun to replace %s: repeat the command", name)
	return d.await(ctx, running.ID, stopping, func(t *zkstate.TopologyState) (bool, error) {
		// Another change may follow at once, and then that one is to be shortened.
		ended := t == nil || t.Topology.Change == nil || !slices.Equal(distIDs(*t), distIDs(running))
		return ended, fmt.Errorf("%s was %w", name, leader.ErrOvertaken)
	})
}

// distIDs lists, sorted, the folders that a topology needs. They are the same at every stage of one change.
func distIDs(t zkstate.TopologyState) (ids []string) {
	for _, dist := range t.Dists() {
		ids = append(ids, dist.ID)
	}
	slices.Sort(ids)
	return ids
}
