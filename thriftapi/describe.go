package thriftapi

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// Stored returns a running topology's graph and configuration, without their secrets.
func (c *Client) Stored(ctx context.Context, id string) (*graph.Topology, config.Config, error) {
	encoded, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (*wire.StormTopology, error) {
		return nimbus.GetUserTopology(ctx, id)
	})
	if err != nil {
		return nil, nil, err
	}
	topology, problems := decodeTopology(encoded)
	conf, err := c.askForConfig(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) (string, error) {
		return nimbus.GetTopologyConf(ctx, id)
	})
	return topology, conf, errors.Join(append(problems, err)...)
}

// Config returns the leader's own, without its secrets.
func (c *Client) Config(ctx context.Context) (config.Config, error) {
	return c.askForConfig(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) (string, error) { return nimbus.GetNimbusConf(ctx) })
}

func (c *Client) askForConfig(ctx context.Context, call func(context.Context, *wire.NimbusClient) (string, error)) (conf config.Config, _ error) {
	text, err := ask(ctx, c, call)
	if err == nil {
		err = conf.UnmarshalJSON([]byte(text))
	}
	return conf, err
}

// Logviewer is the supervisor's HTTP address.
func (s SupervisorSummary) Logviewer() string { return network.Address(s.Host, s.HTTPPort) }

// Workers lists, in task order, those that run a component, or with "" all.
func (info TopologyInfo) Workers(component string) (workers []nodeapi.Worker) {
	for _, e := range info.Executors {
		w := nodeapi.Worker{TopologyID: info.ID, Host: e.Host, Port: e.Port, Logviewer: e.Logviewer}
		if (component == "" || e.Component == component) && !slices.Contains(workers, w) {
			workers = append(workers, w)
		}
	}
	return workers
}

// startAllowance is for how long after a submit it is no surprise if workers have yet to report.
const startAllowance = time.Minute

// Diagnose works out how the topology with the graph t is doing.
func (info TopologyInfo) Diagnose(t *graph.Topology) diagnosis.Topology {
	around := diagnosis.Surroundings{
		Now: time.Now(), Errors: info.Errors, Shortfall: info.SchedulerStatus,
		IsSettling: info.Uptime < startAllowance || info.Wait != Wait{},
	}
	for _, w := range info.Workers("") {
		if w.Logviewer == "" {
			around.Unsupervised = append(around.Unsupervised, w.String())
		}
	}
	var readings []diagnosis.Reading
	for _, e := range info.Executors {
		for id := range e.Tasks.All() {
			figures, reported := e.Stats[id]
			readings = append(readings, diagnosis.Reading{
				ID: id, Component: e.Component, Host: e.Host, Port: e.Port, Stats: figures, Silent: e.Silent || !reported,
			})
		}
	}
	return diagnosis.Of(t, readings, around).WithScaling(info.Scaling)
}

// Problems returns what is wrong with the cluster itself, apart from its topologies.
func (c Cluster) Problems() []diagnosis.Problem {
	unhealthy := map[string]string{}
	for _, s := range c.Supervisors {
		if s.Unhealthy != "" {
			unhealthy[s.Logviewer()] = s.Unhealthy
		}
	}
	return append(diagnosis.OfCluster(len(c.Supervisors), c.Stopped, unhealthy), c.stuckDrains()...)
}
