package zkstate

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"
)

// A Leader reads and writes for one term. Each write is applied only if no later leader has been elected, however long
// it was under way, and fails with [ErrDeposed] otherwise. A Leader never waits for a connection.
type Leader struct {
	link   *link
	fence  op
	resign context.CancelFunc
}

// Cluster is [Client.Cluster]. It sees all of this leader's writes, and its predecessors'.
func (l *Leader) Cluster(ctx context.Context) (*Cluster, error) { return l.link.cluster(ctx) }

// Changed is [Client.Changed].
func (l *Leader) Changed() <-chan struct{} { return l.link.client.Changed() }

// Sync is [Client.Sync].
func (l *Leader) Sync(ctx context.Context) error { return l.link.sync(ctx) }

// Heartbeats is [Client.Heartbeats].
func (l *Leader) Heartbeats(ctx context.Context, t TopologyState) (map[int]Beat, error) {
	return l.link.heartbeats(ctx, t)
}

func (l *Leader) write(ctx context.Context, ops ...op) ([]zk.MultiResponse, error) {
	results, err := l.link.guarded(ctx, l.fence, ops...)
	if errors.Is(err, errGuard) {
		l.resign()
		return nil, ErrDeposed
	}
	return results, err
}

// NextSerial returns a number, counting from 1, that no submission to this cluster has had.
func (l *Leader) NextSerial(ctx context.Context) (int, error) {
	results, err := l.write(ctx, setOp(l.link.paths.of(stormsDir), []byte{}))
	if err != nil {
		return 0, err
	}
	return int(results[0].Stat.Version), nil
}

// Create writes all of a new topology's znodes, or none. Unless edit is nil, the same write does [Leader.EditState] for
// the topology's name.
func (l *Leader) Create(ctx context.Context, t TopologyState, edit func(*StateRecord) error) error {
	topology, assignment, err := t.encode()
	if err != nil {
		return err
	}
	at := l.link.paths
	return l.writeWithState(ctx, t.Topology.Name, edit,
		createOp(at.of(workerbeatsDir, t.ID), nil, zk.FlagPersistent),
		createOp(at.of(errorsDir, t.ID), nil, zk.FlagPersistent),
		createOp(at.of(assignmentsDir, t.ID), assignment, zk.FlagPersistent),
		createOp(at.of(stormsDir, t.ID), topology, zk.FlagPersistent))
}

// Update replaces both of a topology's records, or neither. It takes edit as [Leader.Create] does.
func (l *Leader) Update(ctx context.Context, t TopologyState, edit func(*StateRecord) error) error {
	topology, assignment, err := t.encode()
	if err != nil {
		return err
	}
	// In this order, no worker hears of the new status before it has heard whether it is to stay.
	err = l.writeWithState(ctx, t.Topology.Name, edit,
		setOp(l.link.paths.of(assignmentsDir, t.ID), assignment), setOp(l.link.paths.of(stormsDir, t.ID), topology))
	return goneIfAbsent(err)
}

func (t TopologyState) encode() (topology, assignment []byte, err error) {
	t.Topology.Version, t.Assignment.Version = recordVersion, recordVersion
	topology, err = encode(t.Topology)
	if err == nil {
		assignment, err = encode(t.Assignment)
	}
	return topology, assignment, err
}

// SetTopology replaces a topology's record.
func (l *Leader) SetTopology(ctx context.Context, id string, topology Topology) error {
	topology.Version = recordVersion
	return l.set(ctx, l.link.paths.of(stormsDir, id), topology)
}

// SetAssignment replaces a topology's assignment.
func (l *Leader) SetAssignment(ctx context.Context, id string, assignment Assignment) error {
	assignment.Version = recordVersion
	return l.set(ctx, l.link.paths.of(assignmentsDir, id), assignment)
}

func (l *Leader) set(ctx context.Context, at string, record any) error {
	data, err := encode(record)
	if err != nil {
		return err
	}
	_, err = l.write(ctx, setOp(at, data))
	return goneIfAbsent(err)
}

// put writes a record that only the leader writes, and creates its znode unless that exists.
func (l *Leader) put(ctx context.Context, at string, record any, exists bool) error {
	data, err := encode(record)
	if err != nil {
		return err
	}
	write := createOp(at, data, zk.FlagPersistent)
	if exists {
		write = setOp(at, data)
	}
	_, err = l.write(ctx, write)
	return err
}

// Remove deletes a topology's record and assignment together. That stops its workers from writing, so that
// [Leader.Sweep] can delete the rest.
func (l *Leader) Remove(ctx context.Context, id string) error {
	_, err := l.write(ctx, l.removal(id)...)
	return goneIfAbsent(err)
}

func (l *Leader) removal(id string) []op {
	return []op{deleteOp(l.link.paths.of(stormsDir, id)), deleteOp(l.link.paths.of(assignmentsDir, id))}
}

func goneIfAbsent(err error) error {
	if errors.Is(err, zk.ErrNoNode) {
		return ErrGone
	}
	return err
}
