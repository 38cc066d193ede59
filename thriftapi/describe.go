package thriftapi

import (
	"context"
	"errors"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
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

// History is [Nimbus.History].
func (c *Client) History(ctx context.Context, owner string) ([]string, error) {
	history, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (*wire.TopologyHistoryInfo, error) {
		return nimbus.GetTopologyHistory(ctx, owner)
	})
	if err != nil {
		return nil, err
	}
	return history.TopoIds, nil
}
