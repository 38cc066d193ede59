package nimbus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/zkstate"
)

// This file has the calls that change only a topology's status, and what all calls that change the cluster share.

func (d *daemon) Kill(ctx context.Context, name string, wait *time.Duration) error {
	return d.change(ctx, name, func(t zkstate.Topology) (zkstate.Topology, error) {
		return lifecycle.Kill(t, wait, time.Now()), nil
	})
}

func (d *daemon) SetActive(ctx context.Context, name string, active bool) error {
	return d.change(ctx, name, func(t zkstate.Topology) (zkstate.Topology, error) {
		return lifecycle.SetActive(t, active)
	})
}

func (d *daemon) change(ctx context.Context, name string, transition func(zkstate.Topology) (zkstate.Topology, error)) error {
	term, err := d.leading(ctx)
	if err != nil {
		return err
	}
	return explainDoubt(term.Change(ctx, name, transition))
}

// explainDoubt tells the user what to do about a write that ZooKeeper has not answered. It leaves other errors as they are.
func explainDoubt(err error) error {
	if errors.Is(err, zkstate.ErrUnavailable) {
		return fmt.Errorf("nimbus cannot tell whether the change was stored, so repeat the command: %w", err)
	}
	return err
}

// inDoubt reports whether a write that failed may have been applied.
func inDoubt(ctx context.Context, err error) bool {
	return errors.Is(err, zkstate.ErrUnavailable) || err != nil && ctx.Err() != nil
}

// maxAttempts bounds how often one call starts over. Each time, another call has changed the topology.
const maxAttempts = 20

// repeatIfOvertaken calls attempt until it ends with none of the errors that say that another call came first.
func repeatIfOvertaken(attempt func() error, signs ...error) (err error) {
	for range maxAttempts {
		err = attempt()
		if !slices.ContainsFunc(signs, func(sign error) bool { return errors.Is(err, sign) }) {
			break
		}
	}
	return err
}

// rereadPause follows a read that has failed. The change that it missed may be the last, so no signal need come.
const rereadPause = 250 * time.Millisecond

// await calls judge after each change of a topology, with nil once that is removed. It returns judge's error when judge
// says that the wait has ended, and ifStopped if ctx ends first.
func (d *daemon) await(ctx context.Context, id string, ifStopped error, judge func(*zkstate.TopologyState) (ended bool, failure error)) error {
	for ctx.Err() == nil {
		changed := d.state.RecordsChanged()
		var retry <-chan time.Time
		cluster, err := d.cluster(ctx)
		if err != nil {
			retry = time.After(rereadPause)
		} else if ended, failure := judge(cluster.ByID(id)); ended {
			return failure
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
	return ifStopped
}
