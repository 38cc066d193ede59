package cluster

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
)

// startDRPC runs DRPC servers on 127.0.1.1 and up, and adds their keys to what the daemons will share.
func (c *Cluster) startDRPC(ctx context.Context, servers int) error {
	if servers == 0 {
		return nil
	}
	ports, err := c.reservePorts(ctx, 3)
	if err != nil {
		return err
	}
	var hosts []string
	for i := range servers {
		hosts = append(hosts, fmt.Sprint("127.0.1.", i+1))
	}
	c.Config["drpc.servers"] = hosts
	c.Config[config.DRPCPort.Name], c.Config[config.DRPCInvocationsPort.Name], c.Config[config.DRPCHTTPPort.Name] = ports[0], ports[1], ports[2]
	for _, host := range hosts {
		node, err := newNode(c.storm, "drpc", host, filepath.Join(c.Dir, "drpc-"+host), config.Merge(c.Config))
		if err != nil {
			return err
		}
		if err := node.Start(); err != nil {
			return err
		}
		c.DRPC = append(c.DRPC, node)
	}
	return c.AwaitDRPC(ctx)
}

// AwaitDRPC waits until every DRPC server has opened its ports.
func (c *Cluster) AwaitDRPC(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	for _, node := range c.DRPC {
		err := testenv.Poll(ctx, func() bool {
			conn, err := network.Dial(ctx, network.Address(node.Host, config.DRPCHTTPPort.Get(c.Config)))
			return err == nil && conn.Close() == nil
		})
		if err != nil {
			return fmt.Errorf("the DRPC server on %s does not listen: %w", node.Host, err)
		}
	}
	return nil
}
