package nimbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/nimbus/internal/leader"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// Rebalance returns once the topology is REBALANCING, as in Storm. Unless the pause has a set length, the supervisors
// get the files first, so that it does not grow with the bundle.
//
// If a change is under way, a rebalance that sets a wait and asks for nothing new shortens that change's pause.
func (d *daemon) Rebalance(ctx context.Context, name string, r thriftapi.Rebalancing) error {
	r.Config = topologyConfig(nil, r.Config)
	r = withExecutorsForTasks(r)
	onlySetsWait := r.Wait != nil && r.Workers == 0 && len(r.Executors)+len(r.Config)+len(r.Resources) == 0
	attempt := func() error {
		if !onlySetsWait {
			d.awaitAutoscaler(ctx, name) // at each attempt, since a step may be what overtook the last
		}
		return d.rebalance(ctx, name, r)
	}
	return repeatIfOvertaken(attempt, leader.ErrOvertaken)
}

func (d *daemon) rebalance(ctx context.Context, name string, r thriftapi.Rebalancing) error {
	term, err := d.leading(ctx)
	if err != nil {
		return err
	}
	replicas, err := d.replicas(ctx)
	if err != nil {
		return err
	}
	running := replicas.Cluster.ByName(name)
	if running == nil {
		return thriftapi.NotAlive(name)
	}
	if d.onlyShortens(r, running.Topology) {
		return explainDoubt(term.Change(ctx, name, func(t zkstate.Topology) (zkstate.Topology, error) {
			return lifecycle.Shorten(t, *r.Wait, time.Now()), nil
		}))
	}
	if err := lifecycle.CheckChangeable(running.Topology); err != nil {
		return err
	}
	if d.isDamaged(*running, replicas) {
		return fmt.Errorf("%s is %s", name, damaged)
	}
	proposal := lifecycle.Unchanged(*running)
	proposal.Wait, proposal.DistributeFirst = r.Wait, r.Wait == nil
	err = d.beginRebalance(ctx, term, *running, proposal, r)
	if err != nil || !proposal.DistributeFirst {
		return err
	}
	return d.await(ctx, running.ID, nil, lifecycle.Distributed)
}

// beginRebalance adds the sizes and the settings that r asks for to a proposal, and begins the change.
func (d *daemon) beginRebalance(ctx context.Context, term *leader.Term, running zkstate.TopologyState, proposal lifecycle.Proposal, r thriftapi.Rebalancing) error {
	if r.Config[config.Workers.Name] != nil {
		r.Workers = cmp.Or(r.Workers, config.Workers.Get(r.Config))
	}
	revised, err := d.revise(ctx, running, r)
	if err != nil {
		return err
	}
	if revised != nil {
		proposal.Shape = withTasks(proposal.Shape, revised.topology.Tasks(revised.conf))
		proposal.Shape.MessageTimeoutSecs = config.MessageTimeout.Get(revised.conf).Seconds()
		proposal.Shape.Demand = demandOf(revised.topology, revised.conf)
	}
	if proposal.Shape, err = d.resize(proposal.Shape, r); err != nil {
		return fmt.Errorf("%w: %w", thriftapi.ErrInvalidTopology, err)
	}
	if revised == nil {
		return explainDoubt(term.Begin(ctx, running, proposal))
	}
	revised.conf[config.Workers.Name] = proposal.Shape.WantedWorkers
	_, err = d.beginRevision(ctx, term, running, proposal, *revised)
	return err
}

// onlyShortens reports whether r sets a wait for the change of t that is under way, and asks for nothing that it lacks.
func (d *daemon) onlyShortens(r thriftapi.Rebalancing, t zkstate.Topology) bool {
	if r.Wait == nil || len(r.Config) > 0 || len(r.Resources) > 0 || len(r.Tasks) > 0 || !lifecycle.CanShorten(t) {
		return false
	}
	coming := t.Change.Alternate
	asked, err := d.resize(coming, r)
	return err == nil && !mayAddTasks(coming, r.Executors) && reflect.DeepEqual(asked, coming)
}

// resize applies the numbers of workers and executors. As at submit, a component gets at most an executor for each task.
func (d *daemon) resize(shape zkstate.Shape, r thriftapi.Rebalancing) (zkstate.Shape, error) {
	shape.WantedWorkers, shape.Components = cmp.Or(r.Workers, shape.WantedWorkers), slices.Clone(shape.Components)
	var problems []error
	if r.Workers > graph.MaxTasks {
		problems = append(problems, fmt.Errorf("no topology can use more than %d workers: ask for fewer", graph.MaxTasks))
	}
	for _, id := range slices.Sorted(maps.Keys(r.Executors)) {
		switch i := slices.IndexFunc(shape.Components, func(c zkstate.Component) bool { return c.ID == id }); {
		case r.Executors[id] < 1:
			problems = append(problems, fmt.Errorf("%.80q is given %d executors, but needs 1 or more", id, r.Executors[id]))
		case r.Executors[id] > graph.MaxTasks:
			problems = append(problems, fmt.Errorf("%.80q is given more executors than the %d that a topology can have", id, graph.MaxTasks))
		case i >= 0:
			shape.Components[i].Executors = min(r.Executors[id], shape.Components[i].Tasks.Len())
		case !strings.HasPrefix(id, "__"): // Storm's ackers and the like, which Gale does without
			problems = append(problems, fmt.Errorf("the topology has no component %.80q", id))
		}
	}
	return shape, errors.Join(append(problems, d.checkSize(shape.WantedWorkers, shape.Executors()))...)
}

// revise drafts a revision of the files with the configuration and the tasks that a rebalance asks for. It returns nil
// if the files stay as they are.
func (d *daemon) revise(ctx context.Context, running zkstate.TopologyState, r thriftapi.Rebalancing) (*draft, error) {
	mayRescale := len(r.Tasks) > 0 || running.Topology.Origin != nil && len(r.Executors) > 0
	reconfigures := len(r.Config) > 0 || len(r.Resources) > 0
	if !reconfigures && !mayRescale {
		return nil, nil
	}
	dist := running.Dists()[0]
	topology, before, err := d.readDist(ctx, dist.ID)
	if err != nil {
		return nil, fmt.Errorf("nimbus cannot read the topology's files: %w", err)
	}
	topology, err = withRequests(topology, r.Resources)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", thriftapi.ErrInvalidTopology, err)
	}
	conf := config.Merge(before, r.Config)
	if err := checkReconfigured(topology, before, conf); err != nil {
		return nil, fmt.Errorf("%w: %w", thriftapi.ErrInvalidTopology, err)
	}
	next, invalid := rescaled(topology, conf, r)
	if next != nil {
		topology, invalid = next, d.checkTasks(next, conf)
	}
	if invalid != nil {
		return nil, fmt.Errorf("%w: %w", thriftapi.ErrInvalidTopology, invalid)
	}
	if next == nil && !reconfigures {
		return nil, nil
	}
	return &draft{topology, conf, func(id string, code, conf []byte) (map[string]string, error) {
		return d.dist.Revise(id, dist, code, conf)
	}}, nil
}

func checkReconfigured(topology *graph.Topology, before, conf config.Config) error {
	if err := graph.CheckRunnable(topology, conf); err != nil {
		return err
	}
	if !maps.Equal(topology.Tasks(conf), topology.Tasks(before)) {
		return fmt.Errorf("a rebalance cannot change the number of tasks, as %s or %s would: use `storm jar --replace`",
			config.Tasks.Name, config.MaxTaskParallelism.Name)
	}
	return nil
}
