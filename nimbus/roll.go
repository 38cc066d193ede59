package nimbus

import (
	"context"
	"time"

	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/nimbus/internal/roll"
	"github.com/galestream/gale/zkstate"
)

// rollInterval is how often nimbus looks which daemons are present, when nobody asks.
const rollInterval = time.Second

// keepRoll runs on a standby too, so that a new leader knows of the daemons that left before its term.
func (d *daemon) keepRoll(ctx context.Context) {
	for wait.For(ctx, rollInterval) == nil {
		cluster, err := d.state.Cluster(ctx)
		if err != nil {
			continue // without ZooKeeper nothing is known of the others
		}
		nimbuses, err := d.state.Nimbuses(ctx)
		if err == nil {
			d.callRoll(cluster, nimbuses)
		}
	}
}

// callRoll returns the daemons that have stopped. A supervisor on a drained host is meant to.
func (d *daemon) callRoll(cluster *zkstate.Cluster, nimbuses []zkstate.Nimbus) []diagnosis.StoppedDaemon {
	var present []roll.Daemon
	for _, s := range cluster.Supervisors {
		present = append(present, roll.Daemon{Role: diagnosis.Supervisor, ID: s.ID, Host: s.Host, Port: s.HTTPPort})
	}
	for _, n := range nimbuses {
		present = append(present, roll.Daemon{Role: diagnosis.Nimbus, ID: n.Address(), Host: n.Host, Port: n.Port})
	}
	isRetired := func(d roll.Daemon) bool { return d.Role == diagnosis.Supervisor && cluster.Drains.Has(d.Host) }
	return d.roll.Call(present, isRetired, time.Now())
}
