package leader

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// ErrOvertaken says that a topology is no longer what a change was worked out from, and that nothing was written.
var ErrOvertaken = errors.New("changed by someone else meanwhile: repeat the command")

// Begin starts a rebalance or a replace that was worked out from basis. What that makes due is done before it returns.
func (t *Term) Begin(ctx context.Context, basis zkstate.TopologyState, proposal lifecycle.Proposal) error {
	return t.alter(ctx, basis.Topology.Name, func(current zkstate.TopologyState) error {
		next, err := t.rules.Begin(current, proposal, time.Now())
		if err != nil {
			return err
		}
		if current.ID != basis.ID || !reflect.DeepEqual(lifecycle.Unchanged(current), lifecycle.Unchanged(basis)) {
			return fmt.Errorf("%s was %w", basis.Topology.Name, ErrOvertaken)
		}
		if err := t.CheckRoom(ctx, current, proposal.Shape); errors.Is(err, scheduler.ErrNoRoom) {
			return fmt.Errorf("%w: %w", thriftapi.ErrInvalidTopology, err)
		}
		delete(t.blame, current.DistID()) // the operator may have mended the slots
		return t.update(ctx, current, next)
	})
}

// advanceChanges takes each change a stage further if it can, and begins one where a topology could spread out, or must
// move to one build or off a host.
func (t *Term) advanceChanges(ctx context.Context, cluster *zkstate.Cluster, pulses map[string][]zkstate.Beat) error {
	placements, wouldGain := t.policy.Afresh(cluster, t.shunned())
	var failures []error
	for id, placement := range placements {
		w := t.waits[id]
		facts := lifecycle.Facts{
			Now: time.Now(), Waited: time.Since(w.armed), Over: w.isOver(pulses[id]),
			Placement: placement.Workers, IsMisplaced: placement.IsMisplaced,
			Supervisors: cluster.Supervisors, Pulses: pulses[id],
		}
		if err := t.advance(ctx, *cluster.ByID(id), facts); err != nil {
			failures = append(failures, fmt.Errorf("changing %s: %w", id, err))
		}
	}
	for _, id := range wouldGain {
		if err := t.spreadOut(ctx, *cluster.ByID(id)); err != nil {
			failures = append(failures, fmt.Errorf("spreading out %s: %w", id, err))
		}
	}
	return errors.Join(failures...)
}

// spreadOut leaves a topology alone while its files are missing, since its workers could not start on another machine.
func (t *Term) spreadOut(ctx context.Context, topology zkstate.TopologyState) error {
	if t.files.Lacks(topology.DistID()) {
		return nil
	}
	proposal := lifecycle.Unchanged(topology)
	proposal.Automatic, proposal.DistributeFirst = true, true
	next, err := t.rules.Begin(topology, proposal, time.Now())
	if err != nil {
		return err
	}
	return t.update(ctx, topology, next)
}

func (t *Term) advance(ctx context.Context, topology zkstate.TopologyState, facts lifecycle.Facts) error {
	err := t.update(ctx, topology, t.rules.Advance(topology, facts))
	isRefused := errors.Is(err, zkstate.ErrTooLarge) || errors.Is(err, manifest.ErrUndelivered)
	if isRefused && !topology.Topology.OnTrial() {
		return t.update(ctx, topology, lifecycle.Abandon(topology, err.Error()))
	}
	return err
}

// update stores a step of a change, if it is one.
func (t *Term) update(ctx context.Context, before, next zkstate.TopologyState) error {
	if reflect.DeepEqual(before, next) {
		return nil
	}
	if err := t.state.Update(ctx, next, lifecycle.StateEdit(before, next)); err != nil {
		return err
	}
	log := t.log.With("topology", next.ID, "status", next.Topology.Status,
		"workers", len(next.Assignment.Workers), "generation", next.Assignment.Generation)
	switch change, abandoned := next.Topology.Change, next.Topology.Abandoned; {
	case change != nil && next.Topology.Pending != before.Topology.Pending:
		log.Info("a topology is changing", "stage", change.Stage, "automatic", change.Automatic)
	case abandoned != before.Topology.Abandoned:
		log.Warn("rolled back a topology's change", "reason", abandoned.Reason)
		t.files.Released()
		return t.state.ReportError(ctx, next.ID, stats.ErrorReport{
			Text: "a rebalance or replace was rolled back: " + abandoned.Reason, Time: time.Now(), Host: t.host,
		})
	case change == nil:
		log.Info("a topology has changed")
		t.files.Released()
	}
	return nil
}
