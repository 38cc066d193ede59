package nimbus

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// demandOf reads what a topology asks of the scheduler.
func demandOf(t *graph.Topology, conf config.Config) zkstate.Demand {
	demand := zkstate.Demand{
		OneExecutor: config.OneExecutorPerWorker.Get(conf), OneComponent: config.OneComponentPerWorker.Get(conf),
		// An empty list becomes nil, as it does when it is stored.
		Favored:   append([]string(nil), config.FavoredNodes.Get(conf)...),
		Unfavored: append([]string(nil), config.UnfavoredNodes.Get(conf)...),
	}
	demand.HeapMB, _ = config.WorkerMemoryMB.Lookup(conf)
	if priority, isSet := config.Priority.Lookup(conf); isSet {
		demand.Priority = &priority
	}
	for _, c := range t.Components {
		request := resource.Requested(conf, c.Config)
		if len(request) == 0 {
			continue
		}
		if demand.Requests == nil {
			demand.Requests = map[string]resource.Map{}
		}
		demand.Requests[c.ID] = request
	}
	return demand
}

// withRequests returns t with the amounts of `storm rebalance -r` merged into its components' maps of resources.
func withRequests(t *graph.Topology, overrides map[string]map[string]float64) (*graph.Topology, error) {
	next := *t
	next.Components = slices.Clone(t.Components)
	var problems []error
	for _, id := range slices.Sorted(maps.Keys(overrides)) {
		c := next.Component(id)
		if c == nil {
			if !strings.HasPrefix(id, "__") { // Storm's ackers and the like, which Gale does without
				problems = append(problems, fmt.Errorf("the topology has no component %.80q", id))
			}
			continue
		}
		merged := resource.AsRequest(config.ComponentResources.Get(c.Config))
		maps.Copy(merged, resource.AsRequest(overrides[id]))
		stored, err := config.NormalizeValue(config.ComponentResources.Name, merged)
		if err != nil {
			problems = append(problems, fmt.Errorf("the resources of %q: %w", id, err))
		}
		c.Config = config.Merge(c.Config, config.Config{config.ComponentResources.Name: stored})
	}
	return &next, errors.Join(problems...)
}

func (d *daemon) sharesOf(t zkstate.TopologyState) thriftapi.Shares {
	usage := d.policy.UsageOf(t)
	shares := thriftapi.Shares{Components: usage.Components, Workers: map[string]resource.Amounts{}}
	for i, w := range t.Assignment.Workers {
		shares.Workers[network.Address(w.Host, w.Port)] = usage.Workers[i]
	}
	return shares
}

func standingOf(s zkstate.Supervisor, used resource.Amounts) thriftapi.Standing {
	return thriftapi.Standing{Offered: s.Resources.Amounts(), Used: used, Rack: s.Rack, Drained: s.Drained, Unhealthy: s.Progress.Unhealthy}
}
