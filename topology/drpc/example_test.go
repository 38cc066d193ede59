package drpc_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/drpc"
	"github.com/galestream/gale/topology/shell"
)

var shout = topology.Define("shout", func(b *topology.Builder, _ struct{}) error {
	drpc.Func(b, "upper", func(_ context.Context, args string) (string, error) {
		return strings.ToUpper(args), nil
	}).Parallelism(2)
	return nil
})

func ExampleFunc() {
	ctx := context.Background()
	cluster := gale.NewLocalCluster()
	defer cluster.Close()
	if err := cluster.Submit(ctx, "shout", shout.With(struct{}{}), nil); err != nil {
		log.Print(err)
		return
	}
	fmt.Println(cluster.Call(ctx, "upper", "gale"))
	// Output: GALE <nil>
}

func ExampleClient() {
	ctx := context.Background()
	client, err := drpc.NewClient(nil) // finds the servers in storm.yaml
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	result, err := client.Call(ctx, "upper", "gale")
	fmt.Println(result, err)
}

func ExampleSpout() {
	topology.Define("scoring", func(b *topology.Builder, _ struct{}) error {
		b.Spout("requests", drpc.Spout("score"))
		b.Bolt("score", shell.Bolt(shell.Command{
			Args: []string{"python3", "score.py"}, Outputs: topology.Fields("result", "return-info"),
		})).ShuffleGrouping("requests")
		b.BasicBolt("return", drpc.ReturnResults).ShuffleGrouping("score")
		return nil
	})
}
