package kafka_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/topology"
)

func Example() {
	shout := func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		text, err := topology.Get[[]byte](in, "value")
		if err == nil {
			out.Emit(strings.ToUpper(string(text)))
		}
		return err
	}
	definition := topology.Define("shout", func(b *topology.Builder, cluster kafka.Cluster) error {
		b.Spout("quiet", kafka.Spout(kafka.SpoutConfig{Cluster: cluster, Topics: []string{"quiet"}, Group: "shout"}))
		b.BasicBolt("shout", topology.Func(shout, "value")).ShuffleGrouping("quiet")
		b.Bolt("loud", kafka.Bolt(kafka.BoltConfig{Cluster: cluster, Topic: "loud"})).ShuffleGrouping("shout")
		return nil
	})

	ctx := context.Background()
	broker := kfake.MustCluster(kfake.SeedTopics(1, "quiet", "loud")) // in place of a real one
	defer broker.Close()
	client, _ := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ConsumeTopics("loud"))
	defer client.Close()
	client.ProduceSync(ctx, &kgo.Record{Topic: "quiet", Value: []byte("gale warning")})

	cluster := gale.NewLocalCluster()
	defer cluster.Close()
	if err := cluster.Submit(ctx, "shout", definition.With(kafka.Cluster{Brokers: broker.ListenAddrs()}), nil); err != nil {
		log.Print(err)
		return
	}
	fmt.Printf("%s\n", client.PollFetches(ctx).Records()[0].Value)
	// Output: GALE WARNING
}
