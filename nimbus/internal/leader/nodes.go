package leader

import (
	"context"
	"fmt"
	"slices"

	"github.com/galestream/gale/zkstate"
)

// maxDrains bounds the drained hosts, which share one znode.
const maxDrains = 10_000

// SetDrained takes a node out of service, or returns it. The node is a host or a supervisor's id, and the result its host.
// No plan that is made afterwards can miss it.
func (t *Term) SetDrained(ctx context.Context, node string, drained bool, known []zkstate.KnownSupervisor) (host string, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	cluster, err := t.state.Cluster(ctx)
	if err != nil {
		return "", err
	}
	host = hostOf(cluster, known, node)
	switch {
	case host == "":
		return "", fmt.Errorf("no supervisor has the host or the id %.80q: `storm nodes` lists them", node)
	case cluster.Drains.Has(host) == drained:
		return host, nil
	case drained && len(cluster.Drains) >= maxDrains:
		return "", fmt.Errorf("%d hosts are drained, which is the limit: `storm undrain` those that have gone for good", maxDrains)
	}
	if err := t.state.SetDrained(ctx, host, drained); err != nil {
		return "", err
	}
	t.log.Info("changed a host's service", "host", host, "drained", drained)
	return host, nil
}

// hostOf also knows a host whose supervisor is away, if it is among the known, is drained or has workers. It returns "" for any other.
func hostOf(cluster *zkstate.Cluster, known []zkstate.KnownSupervisor, node string) string {
	for _, s := range cluster.Supervisors {
		if s.Host == node || s.ID == node {
			return s.Host
		}
	}
	for _, s := range known {
		if s.Host == node || s.ID == node {
			return s.Host
		}
	}
	hasWorkerThere := func(t zkstate.TopologyState) bool {
		return slices.ContainsFunc(t.Assignment.Workers, func(w zkstate.Worker) bool { return w.Host == node })
	}
	if cluster.Drains.Has(node) || slices.ContainsFunc(cluster.Topologies, hasWorkerThere) {
		return node
	}
	return ""
}

// CheckRoom is [scheduler.Policy.CheckRoom] for the cluster as it is now. [Term.Begin] makes the same check.
func (t *Term) CheckRoom(ctx context.Context, topology zkstate.TopologyState, shape zkstate.Shape) error {
	cluster, err := t.state.Cluster(ctx)
	if err != nil {
		return err
	}
	return t.policy.CheckRoom(topology, shape, cluster)
}
