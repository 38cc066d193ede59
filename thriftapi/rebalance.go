package thriftapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/galestream/gale/thriftapi/internal/wire"
)

func (s service) Rebalance(ctx context.Context, name string, options *wire.RebalanceOptions) error {
	r, err := decodeRebalancing(options)
	if err == nil {
		err = s.nimbus.Rebalance(ctx, name, r)
	}
	if errors.Is(err, ErrNotAlive) {
		return declareNotAlive(err)
	}
	return declareRefusal(err)
}

func decodeRebalancing(options *wire.RebalanceOptions) (r Rebalancing, _ error) {
	if options == nil {
		return r, nil
	}
	var problems []error
	if options.IsSetWaitSecs() {
		r.Wait = new(fromSeconds(options.GetWaitSecs()))
		if *r.Wait < 0 {
			problems = append(problems, fmt.Errorf("the wait is %d seconds, but must be 0 or more", options.GetWaitSecs()))
		}
	}
	r.Workers = int(options.GetNumWorkers())
	if options.IsSetNumWorkers() && r.Workers < 1 {
		problems = append(problems, fmt.Errorf("the number of workers is %d, but must be 1 or more", r.Workers))
	}
	if len(options.NumExecutors) > 0 {
		r.Executors = map[string]int{}
	}
	for component, count := range options.NumExecutors {
		r.Executors[component] = int(count)
	}
	if len(options.NumTasks) > 0 {
		r.Tasks = map[string]int{}
	}
	for component, count := range options.NumTasks {
		r.Tasks[component] = int(count)
		if count < 1 {
			problems = append(problems, fmt.Errorf("%.80q is given %d tasks, but needs 1 or more", component, count))
		}
	}
	r.Resources = options.TopologyResourcesOverrides
	var confErr error
	r.Config, confErr = decodeConfig("the configuration", options.GetTopologyConfOverrides())
	return r, invalid(append(problems, confErr)...)
}

// Rebalance spreads a topology over the cluster afresh. A refusal wraps [ErrNotAlive] or [ErrInvalidTopology].
func (c *Client) Rebalance(ctx context.Context, name string, r Rebalancing) error {
	options := &wire.RebalanceOptions{NumExecutors: map[string]int32{}, TopologyResourcesOverrides: r.Resources}
	if r.Wait != nil {
		options.WaitSecs = new(toSeconds(*r.Wait))
	}
	if r.Workers != 0 {
		options.NumWorkers = new(clamp32(r.Workers))
	}
	for component, count := range r.Executors {
		options.NumExecutors[component] = clamp32(count)
	}
	if len(r.Tasks) > 0 {
		options.NumTasks = map[string]int32{}
	}
	for component, count := range r.Tasks {
		options.NumTasks[component] = clamp32(count)
	}
	if len(r.Config) > 0 {
		overrides, err := json.Marshal(r.Config)
		if err != nil {
			return invalid(fmt.Errorf("the configuration must be JSON: %w", err))
		}
		options.TopologyConfOverrides = new(string(overrides))
	}
	return c.withLeader(ctx, false, func(leader *connection) error {
		return leader.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
			return nimbus.Rebalance(ctx, name, options)
		})
	})
}
