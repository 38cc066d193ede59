package kafka_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker"
)

// BenchmarkSpout reads a backlog of 100-byte records in 8 partitions, with event time, into a bolt that only counts.
func BenchmarkSpout(b *testing.B) {
	for _, mode := range []string{"tracked", "checkpointed"} {
		b.Run(mode, func(b *testing.B) {
			fake := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(8, "in"))
			defer fake.Close()
			client, err := kgo.NewClient(kgo.SeedBrokers(fake.ListenAddrs()...), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
			testenv.Must(b, err)
			defer client.Close()
			value := make([]byte, 100)
			for range b.N {
				client.Produce(b.Context(), &kgo.Record{Topic: "in", Value: value}, nil)
			}
			testenv.Must(b, client.Flush(b.Context()))

			var count atomic.Int64
			done := make(chan struct{})
			plan, err := planOf(func(t *topology.Builder) {
				if mode == "checkpointed" {
					t.Checkpoints(time.Second)
				}
				cluster := kafka.Cluster{Brokers: fake.ListenAddrs()}
				t.Spout("kafka", kafka.Spout(kafka.SpoutConfig{Cluster: cluster, Topics: []string{"in"}, Group: "group", EventTime: kafka.Timestamp}))
				t.BasicBolt("count", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
					if count.Add(1) == int64(b.N) {
						close(done)
					}
					return nil
				})).GlobalGrouping("kafka")
			})
			testenv.Must(b, err)
			b.ReportAllocs()
			b.ResetTimer()
			local := worker.StartLocal("bench", plan, plan.Defaults, slog.New(slog.DiscardHandler))
			<-done
			b.StopTimer()
			testenv.Must(b, local.Close())
		})
	}
}
