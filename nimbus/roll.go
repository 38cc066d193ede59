package nimbus

import (
	"cmp"
	"context"
	"slices"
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

// shareRoll takes over the supervisors that earlier leaders knew of, and stores every change for the next, until ctx ends.
func (d *daemon) shareRoll(ctx context.Context, state *zkstate.Leader) {
	stored, err := d.state.Roll(ctx)
	for err != nil && wait.For(ctx, rollInterval) == nil {
		stored, err = d.state.Roll(ctx)
	}
	for _, s := range stored {
		d.roll.Recall(roll.Daemon{Role: diagnosis.Supervisor, ID: s.ID, Host: s.Host, Port: s.HTTPPort}, s.Left, time.Now())
	}
	for wait.For(ctx, rollInterval) == nil {
		known := d.knownSupervisors()
		if slices.EqualFunc(known, stored, haveSameStanding) {
			continue
		}
		err := state.SetRoll(ctx, known)
		if err == nil { // or else the next round tries again
			stored = known
		}
	}
}

func (d *daemon) knownSupervisors() (known []zkstate.KnownSupervisor) {
	for daemon, left := range d.roll.Known() {
		if daemon.Role == diagnosis.Supervisor {
			known = append(known, zkstate.KnownSupervisor{ID: daemon.ID, Host: daemon.Host, HTTPPort: daemon.Port, Left: left})
		}
	}
	slices.SortFunc(known, func(a, b zkstate.KnownSupervisor) int { return cmp.Compare(a.ID, b.ID) })
	return known
}

func haveSameStanding(a, b zkstate.KnownSupervisor) bool {
	return a.ID == b.ID && a.Host == b.Host && a.HTTPPort == b.HTTPPort && a.Left.Equal(b.Left)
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
