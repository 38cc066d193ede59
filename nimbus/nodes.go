package nimbus

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

func (d *daemon) SetDrained(ctx context.Context, node string, drained bool) (host string, _ error) {
	term, err := d.leading(ctx)
	if err != nil {
		return "", err
	}
	host, err = term.SetDrained(ctx, node, drained, d.knownSupervisors())
	return host, explainDoubt(err)
}

// describeDrains says how far each drained host has got.
func describeDrains(policy scheduler.Policy, cluster *zkstate.Cluster) (drains []thriftapi.Drain) {
	if len(cluster.Drains) == 0 {
		return nil
	}
	waits, isRunning := workersToLeave(policy, cluster), map[string]bool{}
	for _, s := range cluster.Supervisors {
		isRunning[s.Host] = true
		handover := s.Progress.Handover
		isCurrent := handover.Drain.Equal(cluster.Drains[s.Host])
		switch {
		case !s.Drained || s.StateRoute == 0 || isCurrent && handover.Done:
		case isCurrent && handover.Problem != "":
			waits[s.Host] = append(waits[s.Host], thriftapi.CannotCopyState+handover.Problem)
		case len(waits[s.Host]) == 0:
			waits[s.Host] = append(waits[s.Host], "its supervisor is making sure that other hosts have its state")
		}
	}
	for _, host := range slices.Sorted(maps.Keys(cluster.Drains)) {
		stage := thriftapi.Stopped
		if len(waits[host]) > 0 {
			stage = thriftapi.Draining
		} else if isRunning[host] {
			stage = thriftapi.Drained
		}
		drains = append(drains, thriftapi.Drain{Host: host, Stage: stage, WaitsFor: waits[host]})
	}
	return drains
}

// workersToLeave has, for each drained host, a line about each topology that still has workers there.
func workersToLeave(policy scheduler.Policy, cluster *zkstate.Cluster) map[string][]string {
	lines := map[string][]string{}
	for _, t := range cluster.Topologies {
		counts := map[string]int{}
		for _, w := range t.Assignment.Workers {
			if cluster.Drains.Has(w.Host) {
				counts[w.Host]++
			}
		}
		if len(counts) == 0 {
			continue
		}
		outlook := "is moving"
		if t.Topology.Status == zkstate.Killed {
			outlook = "is being killed"
		} else if obstacle := policy.Obstacle(t, cluster); obstacle != "" {
			outlook = "cannot move: " + obstacle
		}
		for host, count := range counts {
			lines[host] = append(lines[host], fmt.Sprintf("%s has %d worker(s) here, and %s", t.Topology.Name, count, outlook))
		}
	}
	return lines
}
