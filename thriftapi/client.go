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

// maxLeaders is how many leaders in turn one call is put to.
const maxLeaders = 3

// A Client calls the leading nimbus. Concurrent calls take turns. Before each call it makes sure of the leader, and
// one that a change of leader cuts short it repeats on the next, unless that could do the work twice.
type Client struct {
	conf config.Config
	// turn is a lock on the fields below that a context can give up on.
	turn   chan struct{}
	conn   *connection
	latest *upload
	closed bool
}

// Dial finds the leader through nimbus.seeds, and connects to it. It waits five seconds for a seed to answer or for
// an election, and a ZooKeeper session longer for a lost leader to be replaced.
func Dial(ctx context.Context, conf config.Config) (*Client, error) {
	conn, err := findLeader(ctx, conf)
	if err != nil {
		return nil, err
	}
	return &Client{conf: conf, turn: make(chan struct{}, 1), conn: conn}, nil
}

// Close waits for a call in progress, and disconnects.
func (c *Client) Close() error {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.closed = true
	c.conn.close()
	c.keep(nil)
	return nil
}

// withLeader calls try, and if that is repeatable calls it again with a leader that has taken over meanwhile.
func (c *Client) withLeader(ctx context.Context, repeatable bool, try func(leader *connection) error) error {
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
	if err := c.followLeader(ctx); err != nil {
		return err
	}
	for leaders := 1; ; leaders++ {
		former, err := c.conn.address, try(c.conn)
		answer, answered := errors.AsType[*answer](err)
		switch {
		case err == nil || ctx.Err() != nil:
			return err
		case answered && answer.declared != nil:
			if leaders > 1 {
				return fmt.Errorf("%w; but the leader changed during this call, and the former one may have carried it out", err)
			}
			return err
		case !repeatable && !answered:
			return fmt.Errorf("%w; it may have carried out the call, so look at the topology before you repeat it", err)
		case !repeatable || leaders == maxLeaders || !c.mayFindAnother(former) || c.followLeader(ctx) != nil || c.conn.address == former:
			return err
		}
	}
}

// mayFindAnother is false for a cluster's only nimbus, whose failure is then reported without a search.
func (c *Client) mayFindAnother(leader string) bool {
	seeds := seedAddresses(c.conf)
	return len(seeds) > 1 || len(seeds) == 1 && seeds[0] != leader
}

// followLeader keeps the connection if its nimbus still leads, and otherwise looks for the one that does.
func (c *Client) followLeader(ctx context.Context) error {
	if c.conn.confirmLead(ctx) == nil {
		return nil
	}
	conn, err := findLeader(ctx, c.conf)
	if err == nil {
		c.conn = conn
	}
	return err
}

// do makes a call that does no harm if it is made twice.
func (c *Client) do(ctx context.Context, call request) error {
	return c.withLeader(ctx, true, func(leader *connection) error { return leader.call(ctx, call) })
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
	options.Resume, options.Fresh, options.DropState = optional(s.State.Resume), optional(s.State.Fresh), optional(s.State.Drop)
	if s.Inactive {
		options.InitialStatus = wire.TopologyInitialStatus_INACTIVE
	}
	// The name lets a topology start only once, but nothing would stop a second replacement.
	return c.withLeader(ctx, !s.Replace, func(leader *connection) error {
		location, err := c.latest.locationAt(ctx, leader, s.Location)
		if err != nil {
			return err
		}
		return leader.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
			return nimbus.SubmitTopologyWithOpts(ctx, s.Name, location, string(jsonConf), topology, options)
		})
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
