package nimbus

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/nimbus/internal/leader"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/nimbus/internal/resume"
	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// An inheritance is what a submission gets of the state that its name has.
type inheritance struct {
	// basis is the record by which that was judged.
	basis zkstate.StateRecord
	// fresh says that the submission starts a new lineage, and gives up any state that there is.
	fresh bool
	// forgotten has the ids of the states that only supervisors know, which the submission gives up too.
	forgotten []string
	// homes are the hosts that have the files.
	homes []string
}

// inherit judges a submission by the state that its name has. running is the topology that it replaces, or nil.
// It changes nothing.
func (d *daemon) inherit(ctx context.Context, s thriftapi.Submission, running *zkstate.TopologyState) (inheritance, error) {
	if s.State.Fresh && s.State.Resume {
		return inheritance{}, refuseState(s, errors.New("--resume and --fresh contradict each other: give one"))
	}
	record, err := d.state.ReadState(ctx, s.Name)
	if err != nil {
		return inheritance{}, err
	}
	if running == nil && !s.State.DiscardRows { // a replace is judged when its drain has ended
		if err := record.Committed.CheckRowsKept(heirsOf(s)...); err != nil {
			return inheritance{}, refuseState(s, err)
		}
	}
	continues := running != nil && running.Topology.Origin != nil
	hasState := continues || record.Committed != nil
	switch {
	case s.State.Fresh:
		found, err := d.survey(ctx)
		fresh := hasState || s.Topology.Checkpointed() || len(found.forgotten[s.Name]) > 0
		return inheritance{basis: record, fresh: fresh, forgotten: found.forgotten[s.Name]}, err
	case s.State.Drop && !s.Topology.Checkpointed():
		return inheritance{basis: record, fresh: hasState}, nil
	case !hasState && s.Topology.Checkpointed():
		return inheritance{basis: record}, d.checkNoneForgotten(ctx, s, record)
	case !hasState:
		return inheritance{basis: record}, nil
	}
	if !continues {
		if err := checkParameters(s, *record.Committed); err != nil {
			return inheritance{}, refuseState(s, err)
		}
	}
	legacies, homes, err := d.legacies(ctx, s.Name, record, running)
	if err != nil {
		return inheritance{}, fmt.Errorf("nimbus cannot read the state of %s, to check it: start its supervisors, or add --fresh to give it up: %w", s.Name, err)
	}
	if err := resume.Check(s.Topology, s.State.Drop, legacies...); err != nil {
		return inheritance{}, refuseState(s, err)
	}
	// What a tracked topology left behind would be out of date by the time that another resumed it.
	return inheritance{basis: record, fresh: !s.Topology.Checkpointed(), homes: homes}, nil
}

// heirsOf returns the sinks that would take over their undelivered rows.
func heirsOf(s thriftapi.Submission) []string {
	if s.State.Fresh {
		return nil
	}
	return s.Topology.Sinks()
}

func refuseState(s thriftapi.Submission, reason error) error {
	return fmt.Errorf("%w for the state that %s has: %w", thriftapi.ErrInvalidTopology, s.Name, reason)
}

// checkParameters keeps a topology that was meant for other data from resuming by a slip of the name.
func checkParameters(s thriftapi.Submission, last manifest.Checkpoint) error {
	origin := s.Topology.Origin()
	if origin == nil || s.State.Resume || last.Origin != nil && last.Origin.Parameters == origin.Parameters {
		return nil
	}
	source := "a topology with another definition or other parameters"
	if last.Origin == nil {
		source = "a topology whose parameters are not known"
	}
	return fmt.Errorf("%s is from %s: add --resume to go on from it, or --fresh to delete it", last.Describe(time.Now()), source)
}

func (d *daemon) checkNoneForgotten(ctx context.Context, s thriftapi.Submission, record zkstate.StateRecord) error {
	cluster, err := d.cluster(ctx)
	if err != nil {
		return err
	}
	// Just after ZooKeeper has lost its data, nimbus may be back before any supervisor.
	if record.ID == "" && len(cluster.Supervisors) == 0 {
		return fmt.Errorf("%w: no supervisor is running, so nimbus cannot tell whether %s has state: start them, or add --fresh", thriftapi.ErrInvalidTopology, s.Name)
	}
	found, err := d.survey(ctx)
	switch {
	case err != nil:
		return err
	case len(found.forgotten[s.Name]) > 0:
		return refuseState(s, fmt.Errorf("supervisors know of it, but ZooKeeper has forgotten it: run `storm state restore %[1]s` and submit again, "+
			"or delete it with `storm state drop %[1]s`", s.Name))
	case record.ID == "" && found.silence != nil:
		return fmt.Errorf("nimbus cannot tell whether %s has state: submit again once all supervisors answer, or add --fresh: %w", s.Name, found.silence)
	}
	return nil
}

// legacies describes the last checkpoint, and what the running topology may commit before it stops.
func (d *daemon) legacies(ctx context.Context, name string, record zkstate.StateRecord, running *zkstate.TopologyState) (legacies []resume.Legacy, homes []string, _ error) {
	if running != nil {
		// If its files are lost, the checkpoint must do: a replace is what mends them.
		if topology, _, err := d.readDist(ctx, running.DistID()); err == nil {
			legacies = append(legacies, resume.Running(topology))
		}
	}
	if record.Committed == nil {
		return legacies, nil, nil
	}
	err := d.readCheckpoint(ctx, name, "", func(c openCheckpoint) error {
		legacies, homes = append(legacies, resume.Stored(c.manifest, c.Origin)), resume.Homes(c.manifest)
		return nil
	})
	return legacies, homes, err
}

// atLaunch returns the edit of the state's record that goes with creating a topology, or nil if it needs none.
func (h inheritance) atLaunch(s thriftapi.Submission) func(*zkstate.StateRecord) error {
	if !s.Topology.Checkpointed() && !h.fresh && len(h.forgotten) == 0 {
		return nil
	}
	return func(r *zkstate.StateRecord) error {
		if !reflect.DeepEqual(r.Committed, h.basis.Committed) {
			return fmt.Errorf("the state of %s was %w", s.Name, leader.ErrOvertaken)
		}
		r.Trial = nil // which a nimbus of an earlier release has left
		r.MarkDropped(h.forgotten...)
		if h.fresh {
			lifecycle.StartFresh(r)
		}
		if r.Committed == nil {
			r.Fresh = s.State.Fresh && s.Topology.Checkpointed()
		}
		return nil
	}
}

// checkStateRoute spares a running topology the drain for a replacement that no supervisor could run.
func checkStateRoute(s thriftapi.Submission, supervisors []zkstate.Supervisor) error {
	if s.Topology.Checkpointed() && scheduler.NoneKeepsState(supervisors) {
		return fmt.Errorf("%w: %s", thriftapi.ErrInvalidTopology, scheduler.NoStateRoute)
	}
	return nil
}
