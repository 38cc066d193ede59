package nimbus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	"golang.org/x/time/rate"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/nimbus/internal/autoscale"
	"github.com/galestream/gale/nimbus/internal/leader"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

const (
	// autoscaleTick is how often the leader looks for topologies that are due to be measured.
	autoscaleTick = 250 * time.Millisecond
	// samplesPerWindow is how often a topology is measured within gale.autoscale.grow.secs, if its heartbeats allow.
	samplesPerWindow = 4
	// readTime spaces the measurements in a large cluster, so that they read at most 500 heartbeats a second for the
	// topologies that size themselves, and as many for those that are only advised.
	readTime = time.Second / 500
)

// An autoscaler applies package autoscale to every topology, for one term. All that the next leader must know is in ZooKeeper.
type autoscaler struct {
	*daemon
	term *leader.Term
	// watched is by topology id.
	watched map[string]*watchedTopology
}

// A watchedTopology is what the autoscaler keeps of one between measurements.
type watchedTopology struct {
	// graph and conf were read from the folder distID.
	distID string
	graph  *graph.Topology
	conf   config.Config
	meter  autoscale.Meter
	due    time.Time
}

// keepSizing measures the topologies, and resizes or advises, until ctx ends.
func (d *daemon) keepSizing(ctx context.Context, term *leader.Term) {
	defer d.scalingReports.Clear()
	a := autoscaler{daemon: d, term: term, watched: map[string]*watchedTopology{}}
	complain := rate.Sometimes{Interval: time.Minute}
	for wait.For(ctx, autoscaleTick) == nil {
		err := a.pass(ctx)
		if err != nil && ctx.Err() == nil && !errors.Is(err, zkstate.ErrUnavailable) {
			complain.Do(func() { d.log.Warn("cannot size a topology; will keep trying", "error", err) })
		}
	}
}

func (a *autoscaler) pass(ctx context.Context) error {
	cluster, err := a.state.Cluster(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(a.watched, func(id string, _ *watchedTopology) bool {
		if cluster.Has(id) {
			return false
		}
		a.scalingReports.Delete(id)
		return true
	})
	tasks := map[bool]int{} // by whether they are autoscaled
	for _, t := range cluster.Topologies {
		if a.watched[t.ID] == nil {
			a.watched[t.ID] = &watchedTopology{}
		}
		tasks[a.watched[t.ID].isEnabled()] += t.Assignment.Tasks()
	}
	var failures []error
	for _, t := range cluster.Topologies {
		w := a.watched[t.ID]
		err := a.attend(ctx, cluster, t, w, time.Duration(tasks[w.isEnabled()])*readTime)
		if err != nil {
			w.meter.Interrupt()
			a.scalingReports.Delete(t.ID)
			failures = append(failures, fmt.Errorf("%s: %w", t.ID, err))
		}
	}
	return errors.Join(failures...)
}

func (w *watchedTopology) isEnabled() bool { return config.Autoscale.Get(w.conf) }

// attend measures a topology if that is due, and then resizes it or notes advice. Its measurements are at least spacing apart.
func (a *autoscaler) attend(ctx context.Context, cluster *zkstate.Cluster, t zkstate.TopologyState, w *watchedTopology, spacing time.Duration) error {
	if !isSteady(t) {
		w.meter.Interrupt()
		a.scalingReports.Delete(t.ID)
		return nil
	}
	if time.Now().Before(w.due) {
		return nil
	}
	// A little more than the time between heartbeats, so that each has been renewed.
	spacing = max(spacing, config.TaskHeartbeatInterval.Get(a.conf)*11/10)
	w.due = time.Now().Add(spacing)
	if err := a.measure(ctx, t, w); err != nil {
		return err
	}
	w.due = time.Now().Add(max(spacing, config.AutoscaleGrowAfter.Get(w.conf)/samplesPerWindow))

	situation := a.situationOf(cluster, t, w)
	verdict := a.decide(ctx, t, situation)
	report := scaling.Report{Status: verdict.Status, Holds: verdict.Holds}
	if verdict.Step != nil && !w.isEnabled() {
		report.Advice = autoscale.Advise(*verdict.Step, w.graph, t.Topology.Name)
	}
	a.scalingReports.Store(t.ID, datedReport{report, t.Assignment.Generation})
	if verdict.Step != nil && w.isEnabled() {
		return a.take(ctx, t, situation, verdict)
	}
	return a.store(ctx, t, verdict.Record)
}

func isSteady(t zkstate.TopologyState) bool {
	return t.Topology.Status == zkstate.Active && t.Topology.Change == nil && len(t.Assignment.Workers) > 0
}

func (a *autoscaler) measure(ctx context.Context, t zkstate.TopologyState, w *watchedTopology) error {
	if distID := t.DistID(); distID != w.distID {
		topology, conf, err := a.readDist(ctx, distID)
		if err != nil {
			return err
		}
		w.distID, w.graph, w.conf = distID, topology, conf
	}
	beats, err := a.state.Heartbeats(ctx, t)
	if err != nil {
		return err
	}
	readings := map[int]autoscale.Reading{}
	for _, worker := range t.Assignment.Workers {
		if a.term.IsOverdue(t.ID, worker) {
			w.meter.Interrupt()
			return nil
		}
		for _, executor := range worker.Executors {
			component := t.Topology.Components[t.Topology.ComponentIndex(executor.First)].ID
			for task := range executor.All() {
				readings[task] = autoscale.Reading{Component: component, Host: worker.Host, Stats: beats[task].Stats}
			}
		}
	}
	length := autoscale.HistoryLength(config.AutoscaleGrowAfter.Get(w.conf), config.AutoscaleShrinkAfter.Get(w.conf))
	w.meter.Observe(w.graph, t.Assignment.Generation, readings, time.Now(), length)
	return nil
}

// take begins a verdict's step, and records it in the same write. A step that is refused is recorded as failed.
func (a *autoscaler) take(ctx context.Context, t zkstate.TopologyState, situation autoscale.Situation, verdict autoscale.Verdict) error {
	step, record := *verdict.Step, autoscale.Taken(verdict, time.Now())
	proposal := lifecycle.Unchanged(t)
	proposal.DistributeFirst, proposal.Scaling = true, &record
	err := a.beginRebalance(ctx, a.term, t, proposal, rebalancingOf(step))
	switch {
	case err == nil:
		a.log.Info("resizing a topology", "topology", t.ID, "step", step.Summary(), "reason", step.Reason)
		return nil
	case errors.Is(err, leader.ErrOvertaken):
		return nil // someone else has changed it, and it is measured afresh
	case inDoubt(ctx, err):
		return err
	}
	a.log.Warn("cannot resize a topology", "topology", t.ID, "step", step.Summary(), "error", err)
	return a.store(ctx, t, autoscale.Failed(situation, record, zkstate.Abridge(err.Error(), zkstate.MaxProblemBytes)))
}

func rebalancingOf(step scaling.Step) thriftapi.Rebalancing {
	return withExecutorsForTasks(thriftapi.Rebalancing{Workers: step.ToWorkers, Tasks: step.Tasks()})
}

// store writes a topology's record if that has changed.
func (a *autoscaler) store(ctx context.Context, t zkstate.TopologyState, record scaling.Record) error {
	if reflect.DeepEqual(record, t.Topology.Scaling) {
		return nil
	}
	return a.term.SetScaling(ctx, t, record)
}
