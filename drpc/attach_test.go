package drpc

import (
	"context"
	"testing"

	"github.com/galestream/gale"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	functions "github.com/galestream/gale/topology/drpc"
)

func TestLocalModeServesARealServerOnlyIfAskedTo(t *testing.T) {
	s := newSite(t, nil)
	s.start()
	cluster := gale.NewLocalCluster()
	defer cluster.Close()
	echo := topology.Define("echo", func(b *topology.Builder, p struct{ Function string }) error {
		functions.Func(b, p.Function, func(_ context.Context, args string) (string, error) { return args + "!", nil })
		return nil
	})
	for name, at := range map[string]site{"apart": s, "attached": s.with(config.DRPCAttach.Name, true)} {
		testenv.Must(t, cluster.Submit(t.Context(), name, echo.With(struct{ Function string }{name}), topology.Config(at.conf)))
		s.expectResult(begin(t.Context(), cluster, name, "here"), "here!")
	}
	s.awaitMetrics(`gale_drpc_serving_tasks{function="attached"} 1`)

	client, err := functions.NewClient(topology.Config(s.conf))
	testenv.Must(t, err)
	defer client.Close()
	s.expectResult(begin(t.Context(), client, "attached", "there"), "there!")
	s.expectFailure(begin(t.Context(), client, "apart", ""), functions.ErrNotServed, "")
}
