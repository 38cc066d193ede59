package thriftapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// staleAfter is how long a connection may lie unused before the leader is looked for again.
const staleAfter = time.Minute

// A Client calls the leading nimbus. Concurrent calls take turns. It repeats no call, but after one has failed it
// looks for the leader afresh.
type Client struct {
	conf config.Config
	// turn is a lock on the fields below that a context can give up on.
	turn   chan struct{}
	conn   *connection
	used   time.Time
	closed bool
}

// Dial finds the leader through nimbus.seeds, within five seconds, and connects to it.
func Dial(ctx context.Context, conf config.Config) (*Client, error) {
	conn, err := findLeader(ctx, conf)
	if err != nil {
		return nil, err
	}
	return &Client{conf: conf, turn: make(chan struct{}, 1), conn: conn, used: time.Now()}, nil
}

// Close waits for a call in progress, and disconnects.
func (c *Client) Close() error {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.closed = true
	c.disconnect()
	return nil
}

func (c *Client) disconnect() {
	if c.conn != nil {
		c.conn.close()
		c.conn = nil
	}
}

func (c *Client) do(ctx context.Context, call func(context.Context, *wire.NimbusClient) error) (err error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if c.closed {
		return net.ErrClosed
	}
	if c.conn == nil || time.Since(c.used) > staleAfter {
		c.disconnect()
		if c.conn, err = findLeader(ctx, c.conf); err != nil {
			return err
		}
	}
	timeout := config.ClientTimeout.Get(c.conf)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %s (%s)", timeout, config.ClientTimeout.Name))
	defer cancel()
	err = c.conn.exchange(ctx, call)
	c.used = time.Now()
	answer, answered := errors.AsType[*answer](err)
	if err != nil && !answered {
		err = fmt.Errorf("calling nimbus at %s: %w", c.conn.address, err)
	}
	// An undeclared exception may mean that this nimbus no longer leads.
	if declared := answered && answer.declared != nil; err != nil && !declared || ctx.Err() != nil {
		c.disconnect()
	}
	return err
}

// ask is [Client.do] for a call with a result.
func ask[T any](ctx context.Context, c *Client, call func(context.Context, *wire.NimbusClient) (T, error)) (result T, err error) {
	err = c.do(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) (err error) {
		result, err = call(ctx, nimbus)
		return err
	})
	return result, err
}

// NameAllowed reports whether name is valid and free.
func (c *Client) NameAllowed(ctx context.Context, name string) (bool, error) {
	return ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (bool, error) {
		return nimbus.IsTopologyNameAllowed(ctx, name)
	})
}

// Submit starts a topology. A refusal wraps [ErrAlreadyAlive] or [ErrInvalidTopology].
func (c *Client) Submit(ctx context.Context, s Submission) error {
	topology, err := encodeTopology(s.Topology)
	if err != nil {
		return err
	}
	jsonConf, err := json.Marshal(config.Merge(s.Config))
	if err != nil {
		return invalid(fmt.Errorf("the configuration must be JSON: %w", err))
	}
	options := &wire.SubmitOptions{InitialStatus: wire.TopologyInitialStatus_ACTIVE, Replace: &s.Replace}
	if s.Inactive {
		options.InitialStatus = wire.TopologyInitialStatus_INACTIVE
	}
	return c.do(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
		return nimbus.SubmitTopologyWithOpts(ctx, s.Name, s.Location, string(jsonConf), topology, options)
	})
}

// Kill deactivates a topology, which nimbus removes after wait, in whole seconds. A nil wait leaves that to nimbus.
func (c *Client) Kill(ctx context.Context, name string, wait *time.Duration) error {
	options := wire.NewKillOptions()
	if wait != nil {
		options.WaitSecs = new(toSeconds(*wait))
	}
	return c.do(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
		return nimbus.KillTopologyWithOpts(ctx, name, options)
	})
}

// SetActive starts or stops a topology's spouts.
func (c *Client) SetActive(ctx context.Context, name string, active bool) error {
	return c.do(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
		if active {
			return nimbus.Activate(ctx, name)
		}
		return nimbus.Deactivate(ctx, name)
	})
}

// Leader describes the nimbus that leads.
func (c *Client) Leader(ctx context.Context) (NimbusSummary, error) {
	leader, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (*wire.NimbusSummary, error) {
		return nimbus.GetLeader(ctx)
	})
	if err != nil {
		return NimbusSummary{}, err
	}
	return decodeNimbus(leader), nil
}

// Cluster lists the daemons and the topologies.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	cluster, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (*wire.ClusterSummary, error) {
		return nimbus.GetClusterInfo(ctx)
	})
	if err != nil {
		return Cluster{}, err
	}
	return decodeCluster(cluster), nil
}

// Topologies lists the topologies, the killed ones that are still waiting included.
func (c *Client) Topologies(ctx context.Context) ([]TopologySummary, error) {
	topologies, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) ([]*wire.TopologySummary, error) {
		return nimbus.GetTopologySummaries(ctx)
	})
	return convert(topologies, decodeSummary), err
}

// TopologyInfoByName describes a topology down to its tasks, or fails with [ErrNotAlive].
func (c *Client) TopologyInfoByName(ctx context.Context, name string) (TopologyInfo, error) {
	info, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (*wire.TopologyInfo, error) {
		return nimbus.GetTopologyInfoByNameWithOpts(ctx, name, &wire.GetInfoOptions{WithTaskStats: new(true)})
	})
	if err != nil {
		return TopologyInfo{}, err
	}
	return decodeInfo(info)
}
