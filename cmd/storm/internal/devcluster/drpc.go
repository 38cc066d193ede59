package devcluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/galestream/gale/drpc"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/logging"
	"github.com/galestream/gale/internal/network"
)

// listenDRPC opens the DRPC server's ports, and tells the supervisors of them. Where a default is taken, as by another
// cluster, it takes free ports in place of all the defaults.
func (c *cluster) listenDRPC(ctx context.Context) (err error) {
	conf := config.Merge(c.nimbus.conf)
	c.drpc, err = drpc.Listen(ctx, conf)
	if errors.Is(err, syscall.EADDRINUSE) {
		for _, key := range []config.Key[int]{config.DRPCPort, config.DRPCInvocationsPort, config.DRPCHTTPPort} {
			conf[key.Name], _ = key.Lookup(conf)
		}
		c.drpc, err = drpc.Listen(ctx, conf)
	}
	if err != nil {
		return err
	}
	for _, n := range c.supervisors {
		maps.Copy(n.conf, c.drpc.Config())
	}
	return nil
}

func (c *cluster) serveDRPC(ctx context.Context) error {
	log, err := os.Create(filepath.Join(c.logDir, "drpc.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	return c.drpc.Serve(ctx, slog.New(logging.NewHandler(log, c.nimbus.conf, nil)))
}

func (c *cluster) describeDRPC() string {
	conf := c.drpc.Config()
	host := config.DRPCServers(conf)[0]
	var ways []string
	if port := config.DRPCHTTPPort.Get(conf); port > 0 {
		ways = append(ways, fmt.Sprintf("%s://%s/drpc/FUNCTION", network.Scheme(c.nimbus.conf), network.Address(host, port)))
	}
	if port := config.DRPCPort.Get(conf); port > 0 {
		ways = append(ways, fmt.Sprintf("%s=%d", config.DRPCPort.Name, port))
	}
	if ways == nil {
		return "no port for callers"
	}
	return strings.Join(ways, " and ")
}
