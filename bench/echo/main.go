// Echo is the bundle of bench --drpc: a function of one bolt, between Storm's spout and return bolt. It is also that of
// bench --query.
package main

import (
	"context"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/drpc"
)

var echo = topology.Define("echo", func(b *topology.Builder, _ struct{}) error {
	b.Spout("requests", drpc.Spout("echo"))
	b.BasicBolt("mark", topology.Func(mark, "result", "return-info")).ShuffleGrouping("requests")
	b.BasicBolt("return", drpc.ReturnResults).ShuffleGrouping("mark")
	return nil
})

func mark(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	out.Emit(in.String(0)+"!", in.String(1))
	return nil
}

func main() { gale.Main(echo, stored) }
