package thriftapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// This file serves the calls behind the pages of Storm's UI. All but the history are derived from other calls of a [Nimbus].

// shortErrorBytes is what is left of an error's text in a page that would otherwise be too large.
const shortErrorBytes = 1 << 7

func (s service) GetTopologyPageInfo(ctx context.Context, id, windowName string, _ bool) (*wire.TopologyPageInfo, error) {
	window, err := parseWindow(windowName)
	if err != nil {
		return nil, err
	}
	info, err := s.nimbus.TopologyInfo(ctx, id)
	if err != nil {
		return nil, declareNotAlive(err)
	}
	conf, err := s.GetTopologyConf(ctx, id)
	if err != nil {
		return nil, err
	}
	declared, _, err := s.nimbus.Stored(ctx, id)
	if err != nil {
		return nil, declareNotAlive(err)
	}
	page := topologyPage(info, declared, window)
	page.TopologyConf = &conf
	if !s.fits(ctx, page) {
		for _, component := range slices.Concat(valuesOf(page.IDToSpoutAggStats), valuesOf(page.IDToBoltAggStats)) {
			shortenError(component.LastError)
		}
	}
	return page, nil
}

func (s service) GetComponentPageInfo(ctx context.Context, id, component, windowName string, _ bool) (*wire.ComponentPageInfo, error) {
	window, err := parseWindow(windowName)
	if err != nil {
		return nil, err
	}
	info, err := s.nimbus.TopologyInfo(ctx, id)
	if err != nil {
		return nil, declareNotAlive(err)
	}
	declared, _, err := s.nimbus.Stored(ctx, id)
	if err != nil {
		return nil, declareNotAlive(err)
	}
	c := declared.Component(component)
	if c == nil {
		return nil, declareNotAlive(fmt.Errorf("component %.200q of %s is %w: the topology has none of that id", component, id, ErrNotAlive))
	}
	page := componentPage(info, c, window)
	for !s.fits(ctx, page) && len(page.ExecStats) > 0 {
		page.ExecStats = page.ExecStats[:len(page.ExecStats)*3/4]
	}
	return page, nil
}

// fits reports whether Storm's Java client would read a reply, rather than hang up.
func (s service) fits(ctx context.Context, reply thrift.TStruct) bool {
	var written bytes.Buffer
	_ = reply.Write(ctx, protocolOn(&written)) // writing the real reply reports the same error
	return written.Len()+headerBytes <= s.frameBytes
}

func valuesOf[V any](m map[string]V) []V { return slices.Collect(maps.Values(m)) }

// GetSupervisorPageInfo describes the supervisor with an id, or else all those of a host.
func (s service) GetSupervisorPageInfo(ctx context.Context, id, host string, _ bool) (*wire.SupervisorPageInfo, error) {
	cluster, err := s.nimbus.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	page := &wire.SupervisorPageInfo{SupervisorSummaries: []*wire.SupervisorSummary{}, WorkerSummaries: []*wire.WorkerSummary{}}
	isChosen := map[string]bool{}
	for _, supervisor := range cluster.Supervisors {
		if supervisor.ID == id || id == "" && supervisor.Host == host {
			isChosen[supervisor.ID] = true
			page.SupervisorSummaries = append(page.SupervisorSummaries, encodeSupervisor(supervisor))
		}
	}
	if id != "" && len(isChosen) == 0 {
		return nil, declareNotAlive(fmt.Errorf("supervisor %.200s is %w", id, ErrNotAlive))
	}
	for _, topology := range cluster.Topologies {
		info, err := s.nimbus.TopologyInfo(ctx, topology.ID)
		if errors.Is(err, ErrNotAlive) {
			continue // it has gone since it was listed
		}
		if err != nil {
			return nil, err
		}
		for _, worker := range workerSummaries(info) {
			if isChosen[worker.GetSupervisorID()] {
				page.WorkerSummaries = append(page.WorkerSummaries, worker)
			}
		}
	}
	return page, nil
}

// GetOwnerResourceSummaries describes one owner, even if that has no topology, or with "" all who have one or a guarantee.
func (s service) GetOwnerResourceSummaries(ctx context.Context, owner string) ([]*wire.OwnerResourceSummary, error) {
	topologies, err := s.nimbus.Topologies(ctx)
	if err != nil {
		return nil, err
	}
	guarantees := config.UserPools.Get(s.nimbus.Config())
	owned := map[string][]TopologySummary{}
	for name := range guarantees {
		owned[name] = nil
	}
	for _, t := range topologies {
		owned[t.Owner] = append(owned[t.Owner], t)
	}
	owners := []string{owner}
	if owner == "" {
		owners = slices.Sorted(maps.Keys(owned))
	}
	summaries := []*wire.OwnerResourceSummary{} // a nil list would be sent as no result at all
	for _, name := range owners {
		summaries = append(summaries, ownerSummary(name, owned[name], guarantees[name]))
	}
	return summaries, nil
}

func (s service) GetTopologyHistory(ctx context.Context, user string) (*wire.TopologyHistoryInfo, error) {
	ids, err := s.nimbus.History(ctx, user)
	return &wire.TopologyHistoryInfo{TopoIds: ids}, err
}
