package nimbus

import (
	"context"
	"errors"
	"fmt"

	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// This file has the reads of ZooKeeper that calls are answered from. Each sees every write that came before the call.

// catchUp makes the next read as fresh on a standby as on the leader, or fails soon.
func (d *daemon) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := d.state.Sync(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = zkstate.ErrUnavailable
	}
	if err != nil {
		return fmt.Errorf("the cluster is not active: nimbus has %w", err)
	}
	return nil
}

func (d *daemon) cluster(ctx context.Context) (*zkstate.Cluster, error) {
	if err := d.catchUp(ctx); err != nil {
		return nil, err
	}
	return d.state.Cluster(ctx)
}

// replicas is [daemon.cluster], with where the topologies' files are.
func (d *daemon) replicas(ctx context.Context) (*zkstate.Replicas, error) {
	if err := d.catchUp(ctx); err != nil {
		return nil, err
	}
	return d.state.Replicas(ctx, d.self)
}

func (d *daemon) nimbuses(ctx context.Context) ([]zkstate.Nimbus, error) {
	if err := d.catchUp(ctx); err != nil {
		return nil, err
	}
	return d.state.Nimbuses(ctx)
}

func (d *daemon) byID(ctx context.Context, id string) (*zkstate.Replicas, *zkstate.TopologyState, error) {
	replicas, err := d.replicas(ctx)
	if err != nil {
		return nil, nil, err
	}
	t := replicas.Cluster.ByID(id)
	if t == nil {
		return nil, nil, thriftapi.NotAlive(id)
	}
	return replicas, t, nil
}

// byIDOrName is for the calls whose argument Storm calls a name, and takes to be an id.
func (d *daemon) byIDOrName(ctx context.Context, topology string) (*zkstate.TopologyState, error) {
	cluster, err := d.cluster(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range []*zkstate.TopologyState{cluster.ByID(topology), cluster.ByName(topology)} {
		if t != nil {
			return t, nil
		}
	}
	return nil, thriftapi.NotAlive(topology)
}
