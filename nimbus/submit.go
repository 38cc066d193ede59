package nimbus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/nimbus/internal/leader"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

const linkSecretBytes = 32

func (d *daemon) NameAllowed(ctx context.Context, name string) (bool, error) {
	cluster, err := d.cluster(ctx)
	return err == nil && graph.ValidateName(name) == nil && cluster.ByName(name) == nil, err
}

func (d *daemon) Submit(ctx context.Context, s thriftapi.Submission) error {
	if !s.Replace {
		return d.submit(ctx, s)
	}
	attempt := func() error {
		d.awaitAutoscaler(ctx, s.Name)
		return d.submit(ctx, s)
	}
	// A replace is right whether or not the name is taken, so one that finds it taken or freed on the way starts over.
	return repeatIfOvertaken(attempt, leader.ErrOvertaken, thriftapi.ErrAlreadyAlive, thriftapi.ErrNotAlive)
}

// submit judges a submission by the cluster as it is now, and launches it or replaces with it.
func (d *daemon) submit(ctx context.Context, s thriftapi.Submission) error {
	term, err := d.leading(ctx)
	if err != nil {
		return err
	}
	cluster, err := d.cluster(ctx)
	if err != nil {
		return err
	}
	running := cluster.ByName(s.Name)
	wait, waitErr := replaceWait(s.Config)
	setsWorkers := s.Config[config.Workers.Name] != nil
	s.State.DiscardRows = config.DiscardRows.Get(s.Config)
	s.Config = topologyConfig(d.conf, s.Config)
	delete(s.Config, config.ReplaceWait.Name)
	delete(s.Config, config.DiscardRows.Name)
	if running != nil && s.Replace && !setsWorkers { // nimbus's own topology.workers is only for new topologies
		s.Config[config.Workers.Name] = running.Topology.WantedWorkers
	}
	if running != nil && s.Replace {
		s.Topology = withAutoscaledTasks(s.Topology, s.Config, running.Topology)
	}
	platforms, invalid := d.admit(s, cluster.Supervisors)
	if waitErr != nil || invalid != nil {
		invalid = fmt.Errorf("%w: %w", thriftapi.ErrInvalidTopology, errors.Join(waitErr, invalid))
	}
	if refusal := errors.Join(checkName(s, running, wait), invalid); refusal != nil {
		d.log.Info("refused a topology", "reason", refusal)
		return refusal
	}
	if running == nil {
		return d.launch(ctx, term, s, platforms)
	}
	if err := checkStateRoute(s, cluster.Supervisors); err != nil {
		return err
	}
	return d.replace(ctx, term, *running, s, lifecycle.Proposal{Shape: shapeOf(s, platforms), Wait: wait})
}

// launch creates all of a topology's znodes in one write, so it exists whole or not at all.
func (d *daemon) launch(ctx context.Context, term *leader.Term, s thriftapi.Submission, platforms []string) error {
	inherited, err := d.inherit(ctx, s, nil)
	if err != nil {
		return err
	}
	serial, err := term.NextSerial(ctx)
	if err != nil {
		return err
	}
	topology := newTopology(s, serial, platforms, time.Now())
	topology.Assignment.Homes = inherited.homes
	err = d.publish(ctx, topology, 0, d.draftOf(s), func(checksums map[string]string) error {
		topology.Assignment.Files = checksums
		return term.Create(ctx, topology, inherited.atLaunch(s))
	})
	if !inDoubt(ctx, err) {
		return err
	}
	if cluster, _ := d.state.Cluster(ctx); cluster != nil && cluster.Has(topology.ID) {
		return nil
	}
	return fmt.Errorf("the submission was interrupted: submit again, unless `storm list` shows it: %w", err)
}

func shapeOf(s thriftapi.Submission, platforms []string) zkstate.Shape {
	shape := zkstate.Shape{
		WantedWorkers: config.Workers.Get(s.Config), MessageTimeoutSecs: config.MessageTimeout.Get(s.Config).Seconds(), Platforms: platforms,
		Origin: s.Topology.Origin(), Blobs: blobKeysOf(s.Config), Demand: demandOf(s.Topology, s.Config),
	}
	tasks := s.Topology.Tasks(s.Config)
	for _, c := range s.Topology.Components {
		shape.Components = append(shape.Components,
			zkstate.Component{ID: c.ID, Spout: c.Spout, Tasks: tasks[c.ID], Executors: min(c.Parallelism, tasks[c.ID].Len())})
	}
	slices.SortFunc(shape.Components, func(a, b zkstate.Component) int { return cmp.Compare(a.Tasks.First, b.Tasks.First) })
	return shape
}

func newTopology(s thriftapi.Submission, serial int, platforms []string, now time.Time) zkstate.TopologyState {
	record := zkstate.Topology{Name: s.Name, Status: zkstate.Active, Owner: cmp.Or(s.Owner, owner()), Submitted: now, Shape: shapeOf(s, platforms)}
	if s.Inactive {
		record.Status = zkstate.Inactive
	}
	secret := make([]byte, linkSecretBytes)
	rand.Read(secret)
	return zkstate.TopologyState{
		ID:         fmt.Sprintf("%s-%d-%d", s.Name, serial, now.Unix()),
		Topology:   record,
		Assignment: zkstate.Assignment{LinkSecret: secret, Workers: []zkstate.Worker{}},
	}
}

// owner is nimbus's own user, as in Storm without authentication.
func owner() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid())
}
