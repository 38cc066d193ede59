// Clickstream counts clicks by campaign and minute, from Kafka into Redis:
//
//	storm jar ./examples/clickstream clickstream clicks --kafka-brokers localhost:9092 \
//		--redis-address localhost:6379 --lookup http://localhost:8000/ads
//
// A click is JSON, such as {"ad": "a17", "time": "2026-03-01T12:00:05Z"}, and GET {lookup}/{ad} answers with the ad's
// campaign. The counts of a campaign are the sorted set clicks:{campaign}, with a member for each minute. A minute
// is stored once a click from 5 s after its end has come.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/connect/redis"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

type params struct {
	Kafka       kafka.Cluster `embed:"" prefix:"kafka-"`
	Redis       redis.Server  `embed:"" prefix:"redis-"`
	Lookup      string        `help:"URL of the service that knows each ad's campaign." required:""`
	Topic       string        `help:"Topic of the clicks." default:"clicks"`
	DeadLetters string        `help:"Topic for the clicks that are bad, late or keep failing." default:"clicks.dead"`
}

var clickstream = topology.Define("clickstream", func(b *topology.Builder, p params) error {
	b.MessageTimeout(3 * time.Minute)
	b.Spout("clicks", kafka.Spout(kafka.SpoutConfig{
		Cluster: p.Kafka, Topics: []string{p.Topic}, Group: "clickstream-" + p.Topic, DeadLetters: p.DeadLetters,
		EventTime:  func(r kafka.Record) time.Time { return gjson.GetBytes(r.Value, "time").Time() },
		OutOfOrder: 5 * time.Second,
	})).Parallelism(2)
	b.BasicBolt("parse", topology.Func(parse, "ad", "time")).Parallelism(2).LocalOrShuffleGrouping("clicks").
		Emits(topology.Stream{ID: "bad", Fields: []string{"value", "error"}})
	b.BasicBolt("lookup", func() topology.BasicBolt { return &lookup{url: p.Lookup} }).Concurrency(lookupsAtOnce).ShuffleGrouping("parse")

	minutes := window.Tumbling(time.Minute).By("campaign").EventTime("time", window.LateTo("late"))
	b.Bolt("count", window.Aggregate(minutes, addOne, emitCount, "campaign", "minute", "clicks")).
		Parallelism(2).FieldsGrouping("lookup", "campaign")
	b.BasicBolt("store", topology.Func(storeIn(p.Redis.Share()))).ShuffleGrouping("count")

	b.Bolt("dead-letters", kafka.Bolt(kafka.BoltConfig{Cluster: p.Kafka, Topic: p.DeadLetters, Encode: deadLetter})).
		ShuffleGrouping("parse").OnStream("bad").ShuffleGrouping("count").OnStream("late")
	return nil
})

func main() { gale.Main(clickstream) }

func parse(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	var click struct {
		Ad   string    `json:"ad"`
		Time time.Time `json:"time"`
	}
	text, _ := in.Value(in.Index("value")).([]byte)
	err := json.Unmarshal(text, &click)
	if err == nil && (click.Ad == "" || click.Time.IsZero()) {
		err = errors.New("a click needs an ad and a time")
	}
	if err != nil {
		out.Stream("bad").Emit(text, err.Error())
	} else {
		out.Emit(click.Ad, click.Time)
	}
	return nil
}

func addOne(clicks int, _ *topology.Tuple) (int, error) { return clicks + 1, nil }

func emitCount(_ context.Context, w window.Window, clicks int, out *window.Collector) error {
	out.Emit(w.Key[0], w.Start, clicks)
	return nil
}

// storeIn only ever raises a count: after a restart, the tail of a minute that was stored can be counted again.
func storeIn(shared *topology.Shared[*goredis.Client]) func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
	return func(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
		client, err := shared.Get(ctx)
		if err != nil {
			return err
		}
		return client.ZAddGT(ctx, "clicks:"+in.String(0), goredis.Z{Member: in.Time(1).Format(time.RFC3339), Score: in.Float(2)}).Err()
	}
}

func deadLetter(in *topology.Tuple) (kafka.Record, error) {
	if in.Stream() == "late" {
		values, err := json.Marshal(in.Value(2))
		return letter(values, fmt.Sprint("late for ", in.Time(1).Truncate(time.Minute))), err
	}
	return letter(in.Bytes(0), in.String(1)), nil
}

func letter(value []byte, reason string) kafka.Record {
	return kafka.Record{Value: value, Headers: []kafka.Header{{Key: "gale.error", Value: []byte(reason)}}}
}
