package nimbus

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/metrics"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

const (
	// scrapeTimeout is within the time that Prometheus waits by default.
	scrapeTimeout     = 8 * time.Second
	parallelDiagnoses = 8
)

// collect gives the cluster's figures only on the leader, so that a sum over all targets is right.
func (d *daemon) collect(out web.Samples) {
	term := d.currentTerm()
	out.Flag("nimbus_leader", "Whether this nimbus leads.", term != nil)
	if term == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	cluster, err := d.cluster(ctx)
	if err != nil {
		return // the health says why
	}
	var slots, used int
	for _, s := range d.summarizeSupervisors(cluster) {
		slots, used = slots+s.Slots, used+s.UsedSlots
	}
	out.Gauge("cluster_supervisors", "Supervisors that are registered.", float64(len(cluster.Supervisors)))
	out.Gauge("cluster_slots", "Their slots.", float64(slots))
	out.Gauge("cluster_slots_used", "Those that are assigned.", float64(used))
	out.Gauge("cluster_topologies", "Topologies.", float64(len(cluster.Topologies)))
	for _, t := range cluster.Topologies {
		name := []string{"topology", t.Topology.Name}
		out.Flag("topology_active", "Whether the spouts run.", t.Topology.Status == zkstate.Active, name...)
		out.Gauge("topology_workers", "Workers that are assigned.", float64(len(t.Assignment.Workers)), name...)
		out.Gauge("topology_workers_wanted", "Workers that the topology can use.", float64(min(t.Topology.WantedWorkers, t.Topology.Executors())), name...)
	}
	d.collectDiagnoses(ctx, out)
}

// collectDiagnoses goes the way of storm describe and the UI, so that all three say the same.
func (d *daemon) collectDiagnoses(ctx context.Context, out web.Samples) {
	cluster, err := d.Cluster(ctx)
	if err != nil {
		return
	}
	metrics.Problems(out, "", cluster.Problems())
	var group errgroup.Group
	group.SetLimit(parallelDiagnoses)
	for _, t := range cluster.Topologies {
		group.Go(func() error {
			view, err := d.diagnose(ctx, t.ID)
			if err != nil && !errors.Is(err, thriftapi.ErrNotAlive) {
				view = diagnosis.OfUnreadable(err)
			}
			metrics.Topology(out, t.Name, view)
			return nil
		})
	}
	_ = group.Wait() // none fails
}

func (d *daemon) diagnose(ctx context.Context, id string) (diagnosis.Topology, error) {
	graph, _, err := d.Stored(ctx, id)
	if err != nil {
		return diagnosis.Topology{}, err
	}
	info, err := d.TopologyInfo(ctx, id)
	if err != nil {
		return diagnosis.Topology{}, err
	}
	return info.Diagnose(graph), nil
}
