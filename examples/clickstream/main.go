// Clickstream counts each campaign's clicks by minute and by hour, from Kafka into Redis. Each click counts exactly once:
//
//	storm jar ./examples/clickstream clickstream clicks --kafka-brokers localhost:9092 \
//		--redis-address localhost:6379 --lookup http://localhost:8000/ads
//
// A click is JSON, such as {"ad": "a17", "time": "2026-03-01T12:00:05Z"}, and GET {lookup}/{ad} answers with the ad's
// campaign. The counts of a campaign are two sorted sets: clicks:{campaign} has a member for each minute, and
// hourly:{campaign} for each hour. A count is stored once a click from 5 s after its end has come.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/connect/redis"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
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
	hours := window.Tumbling(time.Hour).By("campaign").EventTime("minute", window.DropLate()) // no minute can be late
	b.Bolt("sum", window.Aggregate(hours, addMinute, emitCount, "campaign", "hour", "clicks")).FieldsGrouping("count", "campaign")

	b.Bolt("store", sink.Bolt(redis.Sink(p.Redis, store), toTotal)).ShuffleGrouping("count").ShuffleGrouping("sum")
	b.Bolt("dead-letters", kafka.SinkBolt(kafka.SinkConfig{Cluster: p.Kafka, Topic: p.DeadLetters}, deadLetter)).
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

func addMinute(clicks int, minute *topology.Tuple) (int, error) {
	return clicks + int(minute.Int(2)), nil
}

// A total is the clicks of one minute or hour, and the sorted set that it belongs in.
type total struct {
	Set    string
	Start  time.Time
	Clicks int64
}

func toTotal(in *topology.Tuple) (total, error) {
	prefix := "clicks:"
	if in.Source() == "sum" {
		prefix = "hourly:"
	}
	return total{Set: prefix + in.String(0), Start: in.Time(1), Clicks: in.Int(2)}, nil
}

func store(c *redis.Commands, t total) {
	c.ZAdd(t.Set, float64(t.Clicks), t.Start.Format(time.RFC3339))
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
