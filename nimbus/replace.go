package nimbus

import (
	"context"
	"fmt"

	"github.com/galestream/gale/nimbus/internal/leader"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// replace puts an admitted submission in the place of a running topology, which keeps its id and its status.
// It returns the outcome, though the change needs neither this call nor this nimbus to reach one.
func (d *daemon) replace(ctx context.Context, term *leader.Term, running zkstate.TopologyState, s thriftapi.Submission, platforms []string) error {
	revision, err := d.beginRevision(ctx, term, running, lifecycle.Proposal{Shape: shapeOf(s, platforms), DistributeFirst: true}, d.draftOf(s))
	if err != nil {
		return err
	}
	stopping := fmt.Errorf("this nimbus is stopping, and the next leader will finish replacing %s: `storm get-errors` shows a rollback", s.Name)
	return d.await(ctx, running.ID, stopping, func(t *zkstate.TopologyState) (bool, error) { return lifecycle.Outcome(t, revision) })
}

// await follows a topology, which is nil once removed, until judge has a verdict. It returns ifStopped if ctx ends first.
func (d *daemon) await(ctx context.Context, id string, ifStopped error, judge func(*zkstate.TopologyState) (ended bool, failure error)) error {
	for ctx.Err() == nil {
		changed := d.state.RecordsChanged()
		if cluster, err := d.cluster(ctx); err == nil {
			if ended, failure := judge(cluster.ByID(id)); ended {
				return failure
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ifStopped
}
