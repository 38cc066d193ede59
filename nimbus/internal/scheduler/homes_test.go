package scheduler

import (
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/zkstate"
)

// checkpointedCluster has a topology that waits for two workers, and a supervisor on each host.
func checkpointedCluster(route int, hosts ...string) *zkstate.Cluster {
	shape := zkstate.Shape{
		WantedWorkers: 2, Platforms: []string{"linux/amd64"}, Origin: &graph.Origin{},
		Components: []zkstate.Component{{ID: "count", Tasks: graph.Range{First: 1, Last: 4}, Executors: 4}},
	}
	cluster := &zkstate.Cluster{Topologies: []zkstate.TopologyState{{ID: "t", Topology: zkstate.Topology{Status: zkstate.Active, Shape: shape}}}}
	for _, host := range hosts {
		cluster.Supervisors = append(cluster.Supervisors, zkstate.Supervisor{ID: host, Host: host, Ports: []int{1, 2}, Platform: "linux/amd64", StateRoute: route})
	}
	return cluster
}

func expectHosts(t *testing.T, workers []zkstate.Worker, want ...string) {
	t.Helper()
	var got []string
	for _, w := range workers {
		got = append(got, w.Host)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the workers are on %q; want %q", got, want)
	}
}

func TestACheckpointedTopologyNeedsTheStateRoute(t *testing.T) {
	cluster := checkpointedCluster(0, "a", "b")
	expectHosts(t, even.Plan(cluster, nil, nil)["t"].Workers)
	if reason := even.Shortfall(cluster.Topologies[0], cluster); !strings.Contains(reason, NoStateRoute) {
		t.Errorf("the reason is %q", reason)
	}
	cluster.Supervisors[1].StateRoute = 1
	expectHosts(t, even.Plan(cluster, nil, nil)["t"].Workers, "b", "b")
}

func TestTasksReturnToTheirFiles(t *testing.T) {
	cluster := checkpointedCluster(1, "a", "b", "c", "d")
	topology := &cluster.Topologies[0]
	topology.Assignment.Homes = []string{"d", "c"}
	topology.Assignment = even.Plan(cluster, nil, nil)["t"]
	expectHosts(t, topology.Assignment.Workers, "d", "c")

	topology.Assignment.Homes, topology.Assignment.Alternate = nil, &zkstate.Alternate{}
	topology.Topology.Change = &zkstate.Change{Alternate: topology.Topology.Shape}
	placements, _ := even.Afresh(cluster, nil)
	expectHosts(t, placements["t"].Workers, "d", "c")
}
