package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/thriftapi"
)

// This file has the questions that several commands ask about a running topology.

// findWorkers returns those that run a component of a topology, or with "" all. There is at least one.
func findWorkers(ctx context.Context, nimbus *thriftapi.Client, name, component string) ([]nodeapi.Worker, error) {
	info, err := nimbus.TopologyInfoByName(ctx, name)
	workers := info.Workers(component)
	switch {
	case err != nil || len(workers) > 0:
		return workers, err
	case len(info.Executors) == 0:
		return nil, fmt.Errorf("%s has no workers: %s", name, info.SchedulerStatus)
	}
	return nil, fmt.Errorf("%s has no component %q: choose from %q", name, component, componentsOf(info))
}

// componentsOf includes those that have no executor yet.
func componentsOf(info thriftapi.TopologyInfo) []string { return slices.Sorted(maps.Keys(info.Errors)) }

// findTopology describes the topology that has a name, and returns its graph.
func findTopology(ctx context.Context, nimbus *thriftapi.Client, name string) (thriftapi.TopologyInfo, *graph.Topology, error) {
	info, err := nimbus.TopologyInfoByName(ctx, name)
	if err != nil {
		return info, nil, err
	}
	topology, _, err := nimbus.Stored(ctx, info.ID)
	return info, topology, err
}
