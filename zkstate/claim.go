package zkstate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/wait"
)

// commitPause is the time between the attempts of a commit that must wait.
const commitPause = 100 * time.Millisecond

// A StateClaim is one run's right to commit checkpoints.
type StateClaim struct {
	client   *Client
	name     string
	claimant Claimant
	id       string
	run      int64
}

// ClaimState starts a run, and fences off all earlier ones. The record that it returns has the run's number, and settles
// any commit that was in doubt. It fails with [ErrSuperseded] or [ErrGone] unless the claimant is assigned now. After
// [ErrUnavailable] it may be called again, and then perhaps skips a number.
func (c *Client) ClaimState(ctx context.Context, name string, claimant Claimant) (*StateClaim, StateRecord, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, StateRecord{}, err
	}
	for {
		record, err := l.claimState(ctx, name, claimant)
		if errors.Is(err, zk.ErrBadVersion) || errors.Is(err, zk.ErrNodeExists) {
			continue
		}
		if err != nil {
			return nil, StateRecord{}, err
		}
		return &StateClaim{client: c, name: name, claimant: claimant, id: record.ID, run: record.Run}, record, nil
	}
}

func (l *link) claimState(ctx context.Context, name string, claimant Claimant) (StateRecord, error) {
	if err := l.sync(ctx); err != nil {
		return StateRecord{}, err
	}
	topology, err := l.topologyOf(ctx, claimant)
	if err != nil {
		return StateRecord{}, err
	}
	stored, err := l.readState(ctx, name)
	if err != nil {
		return StateRecord{}, err
	}
	record := newStateRecord()
	switch {
	case stored.record != nil:
		record = *stored.record
	case stored.exists || topology.Origin != nil: // nimbus wrote the record with the topology, so to start empty would lose state
		return StateRecord{}, fmt.Errorf("the znode %s is missing or damaged: kill the topology, run `storm state restore %s`, and submit it again",
			l.paths.of(statesDir, name), name)
	}
	record.Run++
	return record, l.writeState(ctx, name, claimant, stored, record)
}

func (l *link) topologyOf(ctx context.Context, claimant Claimant) (Topology, error) {
	at := l.paths.of(stormsDir, claimant.TopologyID)
	stored, err := readOnce[Topology](ctx, l, at)
	switch {
	case err != nil:
		return Topology{}, err
	case !stored.exists:
		return Topology{}, ErrGone
	case stored.record == nil:
		return Topology{}, fmt.Errorf("%s is damaged", at)
	}
	return *stored.record, nil
}

func (l *link) writeState(ctx context.Context, name string, claimant Claimant, stored node[StateRecord], record StateRecord) error {
	change, err := l.stateOp(ctx, name, stored, record)
	if err != nil {
		return err
	}
	return l.writeAs(ctx, claimant, change)
}

// errOnTrial means that a commit must wait, so that the former code can still return to its state.
var errOnTrial = errors.New("the topology is on trial")

// Commit makes a checkpoint the one that the next run restores. It waits while ZooKeeper is away, and while the topology
// is on trial or was killed on one, and it may be repeated. It fails with [ErrSuperseded] or [ErrGone] once the state has been claimed again,
// or the claimant has lost its slot. After any error, only the next claim shows whether the checkpoint was committed.
func (s *StateClaim) Commit(ctx context.Context, checkpoint manifest.Checkpoint) error {
	checkpoint.Run = s.run
	for {
		l, err := s.client.awaitLink(ctx)
		if err == nil {
			err = s.commit(ctx, l, checkpoint)
		}
		switch {
		case errors.Is(err, zk.ErrBadVersion): // nimbus has pinned a checkpoint, or a write whose reply was lost has arrived
		case errors.Is(err, ErrUnavailable) || errors.Is(err, errOnTrial):
			if err := wait.For(ctx, commitPause); err != nil {
				return err
			}
		default:
			return err
		}
	}
}

func (s *StateClaim) commit(ctx context.Context, l *link, checkpoint manifest.Checkpoint) error {
	// A server that lags could show the record as it was before the claim.
	if err := l.sync(ctx); err != nil {
		return err
	}
	stored, err := l.readState(ctx, s.name)
	if err != nil {
		return err
	}
	if stored.record == nil || stored.record.ID != s.id || stored.record.Run != s.run {
		return ErrSuperseded
	}
	record := *stored.record
	if last := record.Committed; last != nil && last.Run == s.run && last.Number >= checkpoint.Number {
		return nil
	}
	// A trial begins, and is rolled back, with a new generation. So the write's guard also keeps this reading true.
	topology, err := l.topologyOf(ctx, s.claimant)
	if err != nil {
		return err
	}
	if _, err := l.generationGuard(ctx, s.claimant.TopologyID, s.claimant.WorkerID); err != nil {
		return err
	}
	wasKilledOnTrial := topology.Status == Killed && record.Trial != nil
	if topology.OnTrial() || wasKilledOnTrial {
		return errOnTrial
	}
	checkpoint.Origin = topology.Origin
	record.Committed, record.Trial = &checkpoint, nil
	return l.writeState(ctx, s.name, s.claimant, stored, record)
}
