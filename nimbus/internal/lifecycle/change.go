package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/zkstate"
)

// A Proposal asks for a topology to change.
type Proposal struct {
	Shape zkstate.Shape
	// Revision and Files are the topology's own, unless they are to change too.
	Revision int
	Files    map[string]string
	// Wait is the pause of the spouts. If nil, it ends once the topology has drained, or with its message timeout.
	Wait *time.Duration
	// DistributeFirst keeps the spouts running until the supervisors have the files.
	DistributeFirst bool
	// Scaling is set for a step of the autoscaler, and records it.
	Scaling *scaling.Record
	// The rest is as in [zkstate.Change].
	Automatic, Replace, Fresh, DiscardsRows bool
	Forgotten, Heirs                        []string
}

// Unchanged proposes only that t be placed afresh.
func Unchanged(t zkstate.TopologyState) Proposal {
	return Proposal{Shape: t.Topology.Shape, Revision: t.Assignment.Revision, Files: t.Assignment.Files}
}

// CheckChangeable says why t cannot begin a change. One that nimbus began gives way.
func CheckChangeable(t zkstate.Topology) error {
	switch {
	case t.Status == zkstate.Killed:
		return fmt.Errorf("%s is %s, so it can no longer be changed", t.Name, t.Status)
	case t.Change == nil || t.Change.Automatic:
		return nil
	case CanShorten(t):
		return fmt.Errorf("%s is %s, and is already %s: try again when that has ended, which `storm rebalance -w SECS NAME` can hasten",
			t.Name, t.Status, undergoing(t))
	}
	return fmt.Errorf("%s is %s, and is already %s: try again when that has ended", t.Name, t.Status, undergoing(t))
}

// Rules carry a change from stage to stage.
type Rules struct {
	// Launch is how long the distribution may take, and how long the trial.
	Launch time.Duration
	// Tolerance is how far into either a failure is put down to chance, or to a former worker that still holds something.
	Tolerance time.Duration
}

// Begin returns t at the first stage of a change.
func (r Rules) Begin(t zkstate.TopologyState, p Proposal, now time.Time) (zkstate.TopologyState, error) {
	if err := CheckChangeable(t.Topology); err != nil {
		return t, err
	}
	t = finish(t)
	if !p.Automatic {
		t.Topology.Abandoned = nil
	}
	t.Assignment.Alternate = &zkstate.Alternate{Revision: p.Revision, Files: p.Files}
	change := zkstate.Change{
		Stage: zkstate.Distributing, Alternate: p.Shape, Automatic: p.Automatic, Replace: p.Replace, Fresh: p.Fresh,
		Forgotten: p.Forgotten, Heirs: p.Heirs, DiscardsRows: p.DiscardsRows, Pause: new(pauseFor(t.Topology, p.Wait)),
	}
	change.Autoscaled, t.Topology.Scaling = p.Scaling != nil, scalingAfter(t.Topology, p)
	t.Topology.Change, t.Topology.Pending = &change, after(r.Launch, now)
	if !p.DistributeFirst {
		t.Topology = drain(t.Topology, now)
	}
	return t, nil
}

// Facts are what is known of a changing topology at one moment.
type Facts struct {
	Now time.Time
	// Waited is how long this leader has known of the stage. Over says that its Pending action is due, or has drained.
	Waited time.Duration
	Over   bool
	// Placement is the workers that the topology would get now in its alternate shape.
	Placement []zkstate.Worker
	// IsMisplaced says that it has workers on a host which it must leave.
	IsMisplaced bool
	Supervisors []zkstate.Supervisor
	// Pulses are in the order of the assignment's workers.
	Pulses []zkstate.Beat
}

// Advance returns what a changing topology becomes, which may be what it is.
func (r Rules) Advance(t zkstate.TopologyState, f Facts) zkstate.TopologyState {
	if t.Topology.OnTrial() {
		return r.judge(t, f)
	}
	if t.Topology.Change.Automatic && len(f.Placement) <= scheduler.WorkersToBeat(t, f.Supervisors, f.IsMisplaced) { // the slots have gone again
		return finish(t)
	}
	if f.Over && t.Topology.Change.Stage == zkstate.Draining {
		return r.restart(t, f)
	}
	alternate := *t.Assignment.Alternate
	alternate.Supervisors = supervisorsOf(f.Placement)
	t.Assignment.Alternate = &alternate
	if t.Topology.Change.Stage == zkstate.Distributing {
		return r.awaitFiles(t, f)
	}
	return t
}

func (r Rules) awaitFiles(t zkstate.TopologyState, f Facts) zkstate.TopologyState {
	alternate := t.Assignment.Alternate
	dist, distributed := zkstate.DistID(t.ID, alternate.Revision), true
	for _, s := range f.Supervisors {
		switch problem := s.Progress.Unfetched[dist]; {
		case !slices.Contains(alternate.Supervisors, s.ID) || slices.Contains(s.Progress.Fetched, dist):
		case !f.Over && (problem == "" || f.Waited < r.Tolerance):
			distributed = false
		case !t.Topology.Change.Automatic: // an automatic change goes on, since nimbus would only begin it again
			return Abandon(t, fmt.Sprintf("the supervisor on %s cannot get the files: %s", s.Host, cmp.Or(problem, "it had not "+r.inTime())))
		}
	}
	if distributed {
		t.Topology = drain(t.Topology, f.Now)
	}
	return t
}

func drain(t zkstate.Topology, now time.Time) zkstate.Topology {
	change := *t.Change
	change.Stage, change.Resume = zkstate.Draining, t.Status
	t.Status, t.Change, t.Pending = zkstate.Rebalancing, &change, startWait(plannedPause(t), now)
	return t
}

// restart ends the drain.
func (r Rules) restart(t zkstate.TopologyState, f Facts) zkstate.TopologyState {
	if len(f.Placement) == 0 && len(t.Assignment.Workers) > 0 {
		return Abandon(t, "no supervisor that is running has a slot for it, or the resources, so it would have stopped")
	}
	t = swap(t, f.Placement)
	if t.Assignment.Revision == t.Assignment.Alternate.Revision || len(f.Placement) == 0 {
		return finish(t)
	}
	t.Topology.Change.Stage, t.Topology.Pending = zkstate.Trying, after(r.Launch, f.Now)
	return t
}

// swap exchanges what runs with its alternate. The result has its own Change and Alternate, which the caller may edit.
func swap(t zkstate.TopologyState, workers []zkstate.Worker) zkstate.TopologyState {
	change, former := *t.Topology.Change, t.Assignment
	t.Topology.Shape, change.Alternate = change.Alternate, t.Topology.Shape
	t.Topology.Change = &change
	t.Assignment.Revision, t.Assignment.Files = former.Alternate.Revision, former.Alternate.Files
	t.Assignment.Alternate = &zkstate.Alternate{Revision: former.Revision, Files: former.Files, Supervisors: supervisorsOf(former.Workers)}
	t.Assignment.Generation, t.Assignment.Workers = former.Generation+1, workers
	t.Assignment.EvictedBy = ""
	return t
}

// judge ends a trial when every task has started, or when one will not.
func (r Rules) judge(t zkstate.TopologyState, f Facts) zkstate.TopologyState {
	var late, problem string
	for i, w := range t.Assignment.Workers {
		if figures := f.Pulses[i].Stats; !figures.Started {
			late = fmt.Sprintf("the worker on %s did not start all its tasks %s", network.Address(w.Host, w.Port), r.inTime())
			problem = cmp.Or(problem, figures.StartError)
		}
	}
	if len(t.Assignment.Workers) == 0 {
		late = "it got no slot " + r.inTime()
	}
	if late == "" {
		return finish(t)
	}
	for w, failure := range Failures(t, f.Supervisors) {
		problem = fmt.Sprintf("on %s, %s", network.Address(w.Host, w.Port), failure.Problem)
	}
	if still, isRestoring := restoreIn(f.Pulses); isRestoring {
		late = "fetching or upgrading the state made no progress " + r.inTime()
		if f.Over && problem == "" && still < r.Launch { // a large state may take any time, so long as it moves
			t.Topology.Pending = after(max(r.Launch-still, r.Tolerance), f.Now)
			return t
		}
	}
	if f.Over || problem != "" && f.Waited >= r.Tolerance {
		return Abandon(swap(t, f.Placement), cmp.Or(problem, late))
	}
	return t
}

// restoreIn reports whether workers are restoring their state, and for how long that has stood still.
func restoreIn(pulses []zkstate.Beat) (still time.Duration, isRestoring bool) {
	for _, pulse := range pulses {
		if c := pulse.Stats.Checkpoints; c != nil && c.Restoring {
			return time.Duration(c.StillMillis) * time.Millisecond, true
		}
	}
	return 0, false
}

func (r Rules) inTime() string {
	return fmt.Sprintf("within %v (%s)", r.Launch, config.TaskLaunchTimeout.Name)
}

// Abandon returns t without its change, and with the workers that it has.
func Abandon(t zkstate.TopologyState, reason string) zkstate.TopologyState {
	t.Topology.Abandoned = &zkstate.Abandoned{Revision: t.Assignment.Alternate.Revision, Reason: reason}
	return finish(t)
}

func finish(t zkstate.TopologyState) zkstate.TopologyState {
	if t.Topology.Status == zkstate.Rebalancing {
		t.Topology.Status = t.Topology.Change.Resume
	}
	t.Topology.Change, t.Topology.Pending, t.Assignment.Alternate = nil, nil, nil
	return t
}

func supervisorsOf(workers []zkstate.Worker) (ids []string) {
	for _, w := range workers {
		ids = append(ids, w.SupervisorID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
