package redis_test

import (
	"time"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/connect/redis"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

func ExampleSink() {
	type click struct{ Page, Country string }
	type params struct {
		Kafka kafka.Cluster `embed:"" prefix:"kafka-"`
		Redis redis.Server  `embed:"" prefix:"redis-"`
	}
	topology.Define("pages", func(b *topology.Builder, p params) error {
		source := kafka.Source(kafka.SourceConfig{Cluster: p.Kafka, Topics: []string{"clicks"}, Group: "pages"}, kafka.FromJSON[click])
		clicks := stream.From(b, "clicks", source)
		clicks.To("counts", redis.Sink(p.Redis, func(c *redis.Commands, k click) {
			c.HIncrBy("clicks:"+k.Page, k.Country, 1)
			c.Expire("clicks:"+k.Page, 24*time.Hour)
		}))
		return nil
	})
}
