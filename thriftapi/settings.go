package thriftapi

import (
	"context"
	"encoding/json"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

func (s service) GetNimbusConf(context.Context) (string, error) {
	text, err := json.Marshal(secret.Masked(s.nimbus.Config()))
	return string(text), err
}

func (s service) GetTopologyConf(ctx context.Context, id string) (string, error) {
	_, conf, err := s.nimbus.Stored(ctx, id)
	if err != nil {
		return "", declareNotAlive(err)
	}
	text, err := json.Marshal(secret.Masked(conf))
	return string(text), err
}

// GetTopology differs from GetUserTopology by the system components, and Gale has none.
func (s service) GetTopology(ctx context.Context, id string) (*wire.StormTopology, error) {
	return s.GetUserTopology(ctx, id)
}

func (s service) GetUserTopology(ctx context.Context, id string) (*wire.StormTopology, error) {
	topology, _, err := s.nimbus.Stored(ctx, id)
	if err != nil {
		return nil, declareNotAlive(err)
	}
	shown := graph.Topology{Definition: topology.Definition, Parameters: secret.MaskedJSON(topology.Parameters), Checkpoints: topology.Checkpoints}
	for _, c := range topology.Components {
		c.Config = secret.Masked(c.Config)
		shown.Components = append(shown.Components, c)
	}
	return encodeTopology(&shown)
}
