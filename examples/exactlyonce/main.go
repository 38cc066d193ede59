// Exactlyonce counts the words of a Kafka topic into a Redis hash, each exactly once:
//
//	storm jar ./examples/exactlyonce wordcount words --kafka-brokers localhost:9092 --redis-address localhost:6379
//	redis-cli hgetall words
package main

import (
	"context"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/connect/redis"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

type params struct {
	Kafka kafka.Cluster `embed:"" prefix:"kafka-"`
	Redis redis.Server  `embed:"" prefix:"redis-"`
	Topic string        `help:"Topic with a line of text in each record." default:"lines"`
	Key   string        `help:"Redis hash for the counts, and the name of the progress in ZooKeeper." default:"words"`
}

var wordcount = topology.Define("wordcount", func(b *topology.Builder, p params) error {
	client := p.Redis.Share()
	tx := transactional.New(b, p.Key)
	tx.Spout("lines", kafka.Transactional(kafka.TransactionalConfig{
		Cluster: p.Kafka, Topics: []string{p.Topic},
		Fields: []string{"line"}, Decode: func(r kafka.Record) ([]any, error) { return []any{string(r.Value)}, nil },
	})).Parallelism(2)
	tx.Bolt("split", transactional.Func(split, "word")).Parallelism(2).ShuffleGrouping("lines")
	tx.Committer("count", func() transactional.Bolt { return &counter{client: client, key: p.Key, counts: map[string]int64{}} }).
		Parallelism(3).FieldsGrouping("split", "word")
	return nil
})

func main() { gale.Main(wordcount) }

func split(_ context.Context, in *topology.Tuple, batch *transactional.Batch) error {
	for word := range strings.FieldsSeq(in.String(0)) {
		batch.Emit(word)
	}
	return nil
}

// A counter counts one task's share of one batch.
type counter struct {
	client *topology.Shared[*goredis.Client]
	key    string
	counts map[string]int64
}

func (*counter) Outputs() []topology.Stream { return nil }

func (c *counter) Execute(_ context.Context, in *topology.Tuple, _ *transactional.Batch) error {
	c.counts[in.String(0)]++
	return nil
}

func (c *counter) Finish(ctx context.Context, batch *transactional.Batch) error {
	client, err := c.client.Get(ctx)
	if err != nil {
		return err
	}
	return redis.NewStore(client, c.key).Add(ctx, batch.TxID(), c.counts)
}
