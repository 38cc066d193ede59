package nimbus

import (
	"context"

	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/zkstate"
)

// collect gives the cluster's figures only on the leader, so that a sum over all targets is right.
func (d *daemon) collect(out web.Samples) {
	term := d.currentTerm()
	out.Flag("nimbus_leader", "Whether this nimbus leads.", term != nil)
	if term == nil {
		return
	}
	cluster, err := d.cluster(context.Background())
	if err != nil {
		return // the health says why
	}
	var slots, used int
	for _, s := range summarizeSupervisors(cluster) {
		slots, used = slots+s.Slots, used+s.UsedSlots
	}
	out.Gauge("cluster_supervisors", "Supervisors that are registered.", float64(len(cluster.Supervisors)))
	out.Gauge("cluster_slots", "Their slots.", float64(slots))
	out.Gauge("cluster_slots_used", "Those that are assigned.", float64(used))
	out.Gauge("cluster_topologies", "Topologies.", float64(len(cluster.Topologies)))
	for _, t := range cluster.Topologies {
		var executors int
		for _, c := range t.Topology.Components {
			executors += c.Executors
		}
		name := []string{"topology", t.Topology.Name}
		out.Flag("topology_active", "Whether the spouts run.", t.Topology.Status == zkstate.Active, name...)
		out.Gauge("topology_workers", "Workers that are assigned.", float64(len(t.Assignment.Workers)), name...)
		out.Gauge("topology_workers_wanted", "Workers that the topology can use.", float64(min(t.Topology.WantedWorkers, executors)), name...)
	}
}
