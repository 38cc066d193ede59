package kafka_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

type payment struct {
	Card  string    `json:"card"`
	Cents int64     `json:"cents"`
	At    time.Time `json:"at"`
}

type params struct {
	Kafka kafka.Cluster `embed:"" prefix:"kafka-"`
}

var large = topology.Define("large", func(b *topology.Builder, p params) error {
	in := kafka.Source(kafka.SourceConfig{Cluster: p.Kafka, Topics: []string{"payments"}, Group: "large"}, kafka.FromJSON[payment])
	out := kafka.Sink(kafka.SinkConfig{Cluster: p.Kafka, Topic: "large"}, kafka.ToJSON(func(p payment) string { return p.Card }))

	stream.From(b, "payments", in).Filter(func(p payment) bool { return p.Cents >= 100_000 }).To("large", out)
	return nil
})

const (
	smallPayment = `{"card": "c1", "cents": 250, "at": "2026-03-01T12:00:00Z"}`
	largePayment = `{"card": "c1", "cents": 180000, "at": "2026-03-01T12:00:05Z"}`
)

// printFirst runs a topology on two payments and a customer, and prints the first record that it writes to a topic.
func printFirst(definition *topology.Definition[params], topic string) {
	ctx := context.Background()
	broker := kfake.MustCluster(kfake.SeedTopics(1, "payments", "customers", topic)) // in place of a real one
	defer broker.Close()
	client, _ := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	client.ProduceSync(ctx,
		&kgo.Record{Topic: "payments", Value: []byte(smallPayment)}, &kgo.Record{Topic: "payments", Value: []byte(largePayment)},
		&kgo.Record{Topic: "customers", Key: []byte("c1"), Value: []byte(`{"name": "Ada"}`)})

	cluster := gale.NewLocalCluster()
	defer cluster.Close()
	if err := cluster.Submit(ctx, topic, definition.With(params{kafka.Cluster{Brokers: broker.ListenAddrs()}}), nil); err != nil {
		log.Print(err)
		return
	}
	fmt.Printf("%s\n", client.PollFetches(ctx).Records()[0].Value)
}

func Example() {
	printFirst(large, "large")
	// Output: {"card":"c1","cents":180000,"at":"2026-03-01T12:00:05Z"}
}

func ExampleSinkBolt() {
	printFirst(topology.Define("copy", func(b *topology.Builder, p params) error {
		b.Spout("payments", kafka.Spout(kafka.SpoutConfig{
			Cluster: p.Kafka, Topics: []string{"payments"}, Group: "copy", DeadLetters: "payments.dead",
			EventTime: kafka.Timestamp, OutOfOrder: 5 * time.Second,
		})).Parallelism(2)
		b.Bolt("copy", kafka.SinkBolt(kafka.SinkConfig{Cluster: p.Kafka, Topic: "copy"}, nil)).FieldsGrouping("payments", "key")
		return nil
	}), "copy")
	// Output: {"card": "c1", "cents": 250, "at": "2026-03-01T12:00:00Z"}
}

func ExampleTable() {
	type customer struct{ Name string }
	printFirst(topology.Define("payers", func(b *topology.Builder, p params) error {
		in := kafka.Source(kafka.SourceConfig{Cluster: p.Kafka, Topics: []string{"payments"}, Group: "payers"}, kafka.FromJSON[payment])
		customers := stream.NewTable(b, "customers", kafka.Table(p.Kafka, "customers", kafka.FromJSON[customer]))
		byCard := stream.KeyBy(stream.From(b, "payments", in), func(p payment) string { return p.Card })
		names := stream.Lookup(byCard, "names", customers, func(_ payment, c customer, _ bool) string { return c.Name })
		names.To("payers", kafka.Sink(kafka.SinkConfig{Cluster: p.Kafka, Topic: "payers"}, kafka.ToJSON[string](nil)))
		return nil
	}), "payers")
	// Output: "Ada"
}

func ExampleBolt() {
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
