package leader

import (
	"time"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/zkstate"
)

// blameSlots follows the supervisors' reports of slots that keep failing.
func (t *Term) blameSlots(cluster *zkstate.Cluster) {
	now, kept := t.clock.Read(time.Now()), map[string]*lifecycle.Blame{}
	for _, topology := range cluster.Topologies {
		dist := topology.DistID()
		kept[dist] = t.blame[dist]
		if kept[dist] == nil {
			kept[dist] = new(lifecycle.Blame)
		}
		for _, w := range kept[dist].Observe(now, topology, cluster.Supervisors) {
			t.log.Warn("a slot keeps failing, so the topology will keep off it if it can",
				"topology", topology.ID, "slot", network.Address(w.Host, w.Port), "for", lifecycle.Forgiveness)
		}
	}
	t.blame = kept
}

func (t *Term) shunned() scheduler.Shunned {
	shunned := scheduler.Shunned{}
	for dist, blame := range t.blame {
		shunned[dist] = blame.Shunned
	}
	return shunned
}
