package zkstate

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
)

// A TopologyState is a topology's record and its assignment, which are created and removed together.
type TopologyState struct {
	ID         string
	Topology   Topology
	Assignment Assignment
}

// A Cluster is the topologies and supervisors at about one moment.
type Cluster struct {
	// Topologies are in order of submission.
	Topologies []TopologyState
	// Unreadable holds the ids of topologies whose records are damaged or incomplete.
	Unreadable []string
	// Supervisors are in order of id.
	Supervisors []Supervisor
	// Drains also has hosts on which no supervisor runs.
	Drains Drains
}

// Has reports whether a topology with this id is recorded, readably or not.
func (c *Cluster) Has(id string) bool {
	return c.ByID(id) != nil || slices.Contains(c.Unreadable, id)
}

// ByID returns the topology with this id, or nil.
func (c *Cluster) ByID(id string) *TopologyState {
	return c.find(func(t TopologyState) bool { return t.ID == id })
}

// ByName returns the topology with this name, or nil.
func (c *Cluster) ByName(name string) *TopologyState {
	return c.find(func(t TopologyState) bool { return t.Topology.Name == name })
}

func (c *Cluster) find(matches func(TopologyState) bool) *TopologyState {
	if i := slices.IndexFunc(c.Topologies, matches); i >= 0 {
		return &c.Topologies[i]
	}
	return nil
}

// Cluster reads the cluster. Only what has changed since the last call costs a request.
func (c *Client) Cluster(ctx context.Context) (*Cluster, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	return l.cluster(ctx)
}

// Sync returns once later reads are sure to see every write, by any process, that finished before the call.
func (c *Client) Sync(ctx context.Context) error {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return err
	}
	return l.sync(ctx)
}

func (l *link) cluster(ctx context.Context) (*Cluster, error) {
	topologies, assignments, err := l.topologyRecords(ctx)
	if err != nil {
		return nil, err
	}
	supervisors, drains, err := l.supervisors(ctx)
	if err != nil {
		return nil, err
	}
	cluster := &Cluster{Supervisors: supervisors, Drains: drains}
	for id, topology := range topologies {
		if assignment := assignments[id]; topology.record != nil && assignment.record != nil {
			cluster.Topologies = append(cluster.Topologies, TopologyState{id, *topology.record, *assignment.record})
		} else {
			cluster.Unreadable = append(cluster.Unreadable, id)
		}
	}
	slices.SortFunc(cluster.Topologies, func(a, b TopologyState) int {
		return cmp.Compare(topologies[a.ID].stat.Czxid, topologies[b.ID].stat.Czxid)
	})
	return cluster, nil
}

// topologyRecords reads both records of each topology, and never pairs the halves of different writes.
func (l *link) topologyRecords(ctx context.Context) (map[string]node[Topology], map[string]node[Assignment], error) {
	var assignments map[string]node[Assignment]
	var before map[string]node[Topology]
	for {
		topologies, err := watchFolder[Topology](ctx, l, l.paths.of(stormsDir))
		if err != nil {
			return nil, nil, err
		}
		if before != nil && maps.EqualFunc(before, topologies, func(a, b node[Topology]) bool { return a.stat.Mzxid == b.stat.Mzxid }) {
			return topologies, assignments, nil
		}
		before = topologies
		if assignments, err = watchFolder[Assignment](ctx, l, l.paths.of(assignmentsDir)); err != nil {
			return nil, nil, err
		}
	}
}

func sortedRecords[T any](nodes map[string]node[T]) []T {
	records := make([]T, 0, len(nodes))
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if record := nodes[name].record; record != nil {
			records = append(records, *record)
		}
	}
	return records
}

// WatchAssignments calls deliver with all assignments, by topology id: once they have been read, and again whenever
// they differ. Changes that come while deliver runs are folded into one. It returns when ctx ends.
func (c *Client) WatchAssignments(ctx context.Context, deliver func(map[string]Assignment)) {
	var last map[string]Assignment
	c.follow(ctx, func(l *link) error {
		nodes, err := watchFolder[Assignment](ctx, l, l.paths.of(assignmentsDir))
		if err != nil {
			return err
		}
		assignments := make(map[string]Assignment, len(nodes))
		for id, n := range nodes {
			if n.record != nil {
				assignments[id] = *n.record
			} else if before, known := last[id]; known {
				assignments[id] = before // damage is no reason to stop workers
			}
		}
		if !reflect.DeepEqual(assignments, last) {
			last = assignments
			deliver(maps.Clone(assignments))
		}
		return nil
	})
}

// WatchTopology calls deliver with a topology's state: once it has been read, and again whenever it differs.
// The state is nil if ZooKeeper says that there is no such topology. It returns when ctx ends.
func (c *Client) WatchTopology(ctx context.Context, id string, deliver func(*TopologyState)) {
	var last *TopologyState
	delivered := false
	c.follow(ctx, func(l *link) error {
		topology, err := watchRecord[Topology](ctx, l, l.paths.of(stormsDir, id))
		if err != nil {
			return err
		}
		assignment, err := watchRecord[Assignment](ctx, l, l.paths.of(assignmentsDir, id))
		if err != nil {
			return err
		}
		var state *TopologyState
		if topology.exists && assignment.exists {
			if topology.record == nil || assignment.record == nil {
				return nil // damage is no reason to stop a worker
			}
			state = &TopologyState{id, *topology.record, *assignment.record}
		}
		if !delivered || !reflect.DeepEqual(state, last) {
			delivered, last = true, state
			deliver(state)
		}
		return nil
	})
}
