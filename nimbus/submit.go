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
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

const linkSecretBytes = 32

func (d *daemon) NameAllowed(ctx context.Context, name string) (bool, error) {
	cluster, err := d.cluster(ctx)
	return err == nil && graph.ValidateName(name) == nil && cluster.ByName(name) == nil, err
}

// Submit stores the files and then creates all the znodes in one write, so a topology exists whole or not at all.
func (d *daemon) Submit(ctx context.Context, s thriftapi.Submission) error {
	term, err := d.leading(ctx)
	if err != nil {
		return err
	}
	cluster, err := d.cluster(ctx)
	if err != nil {
		return err
	}
	s.Config = topologyConfig(d.conf, s.Config)
	platforms, err := d.admit(s, cluster)
	if err != nil {
		d.log.Info("refused a topology", "reason", err)
		return err
	}
	serial, err := term.NextSerial(ctx)
	if err != nil {
		return err
	}
	topology := newTopology(s, serial, platforms, time.Now())

	defer d.dist.Hold(topology.ID)()
	if topology.Assignment.Files, err = d.storeFiles(topology.ID, s); err != nil {
		return errors.Join(fmt.Errorf("nimbus cannot store the topology: %w", err), d.dist.Remove(topology.ID))
	}
	d.log.Debug("stored a topology's files", "topology", topology.ID)
	return d.launch(ctx, term, topology)
}

func newTopology(s thriftapi.Submission, serial int, platforms []string, now time.Time) zkstate.TopologyState {
	record := zkstate.Topology{
		Name: s.Name, Status: zkstate.Active, Owner: owner(), Submitted: now, Platforms: platforms,
		WantedWorkers: config.Workers.Get(s.Config), MessageTimeoutSecs: config.MessageTimeout.Get(s.Config).Seconds(),
	}
	if s.Inactive {
		record.Status = zkstate.Inactive
	}
	tasks := s.Topology.Tasks(s.Config)
	for _, c := range s.Topology.Components {
		record.Components = append(record.Components,
			zkstate.Component{ID: c.ID, Spout: c.Spout, Tasks: tasks[c.ID], Executors: min(c.Parallelism, tasks[c.ID].Len())})
	}
	slices.SortFunc(record.Components, func(a, b zkstate.Component) int { return cmp.Compare(a.Tasks.First, b.Tasks.First) })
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

func (d *daemon) storeFiles(id string, s thriftapi.Submission) (checksums map[string]string, _ error) {
	conf, err := config.Normalize(config.Merge(s.Config, config.Config{config.TopologyID.Name: id, config.TopologyName.Name: s.Name}))
	if err != nil {
		return nil, err
	}
	storedConf, err := config.EncodeStored(conf)
	if err != nil {
		return nil, err
	}
	code, err := thriftapi.EncodeCode(s.Topology)
	if err != nil {
		return nil, err
	}
	return d.dist.Write(id, s.Location, code, storedConf)
}

// launch creates a topology whose files are stored, and removes them if it is sure to have failed.
func (d *daemon) launch(ctx context.Context, term *leader.Term, topology zkstate.TopologyState) error {
	err := term.Launch(ctx, topology)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, zkstate.ErrTooLarge):
		err = fmt.Errorf("%w: give it fewer components, executors or workers: %w", thriftapi.ErrInvalidTopology, err)
	case errors.Is(err, zkstate.ErrUnavailable) || ctx.Err() != nil:
		// The write may have been applied. If it never was, the cleaner removes the files.
		if cluster, _ := d.state.Cluster(ctx); cluster != nil && cluster.Has(topology.ID) {
			return nil
		}
		return fmt.Errorf("the submission was interrupted: submit again, unless `storm list` shows it: %w", err)
	}
	return errors.Join(err, d.dist.Remove(topology.ID))
}
