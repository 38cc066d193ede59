// Everysink is a topology for tests. It reads clicks from Kafka, and writes a row for each click, and for each minute of
// each campaign, to every kind of sink.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/tidwall/gjson"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/connect/file/parquet"
	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/connect/redis"
	"github.com/galestream/gale/connect/sql"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/window"
)

type params struct {
	Kafka    kafka.Cluster `embed:"" prefix:"kafka-"`
	Redis    redis.Server  `embed:"" prefix:"redis-"`
	Postgres sql.Database  `embed:"" prefix:"postgres-"`
	MariaDB  sql.Database  `embed:"" prefix:"mariadb-"`
	Dir      string        `help:"Folder for the files." required:""`
}

// A row has a name of its own, and shares its slot with others. An upsert keeps the last row of each slot.
type row struct {
	Name   string `json:"name"   csv:"name"   parquet:"name"`
	Slot   string `json:"slot"   csv:"slot"   parquet:"slot"`
	Amount int64  `json:"amount" csv:"amount" parquet:"amount"`
}

var everySink = topology.Define("everysink", func(b *topology.Builder, p params) error {
	b.Spout("clicks", kafka.Spout(kafka.SpoutConfig{
		Cluster: p.Kafka, Topics: []string{"clicks"}, Group: "everysink",
		Decode: decode, Fields: []string{"name", "slot", "amount", "campaign", "time"},
		EventTime:  func(r kafka.Record) time.Time { return gjson.GetBytes(r.Value, "time").Time() },
		OutOfOrder: 5 * time.Second,
	})).Parallelism(2)

	minutes := window.Tumbling(time.Minute).By("campaign").EventTime("time", window.DropLate())
	b.Bolt("count", window.Aggregate(minutes, addAmount, emitTotal, "name", "slot", "amount")).
		Parallelism(2).FieldsGrouping("clicks", "campaign")

	write := func(id string, newSink func() sink.Sink[row]) *topology.BoltDeclarer {
		return b.Bolt(id, sink.Bolt(newSink, toRow)).Parallelism(2).FieldsGrouping("clicks", "slot").FieldsGrouping("count", "slot")
	}
	write("kafka", kafka.Sink(kafka.SinkConfig{Cluster: p.Kafka, Topic: "rows"}, kafka.ToJSON(func(r row) string { return r.Slot })))
	write("redis", redis.Sink(p.Redis, func(c *redis.Commands, r row) { c.RPush("rows", r) }))

	in := func(folder string) file.Target {
		return file.Target{Dir: filepath.Join(p.Dir, folder), RollAge: 500 * time.Millisecond}
	}
	byKind := file.ByValue("kind", func(r row) string { return r.Name[:1] }) // so that a batch has several files
	write("jsonl", file.JSONLinesSink(in("jsonl"), byKind))
	write("csv", file.CSVSink(in("csv"), byKind))
	write("parquet", parquet.Sink(in("parquet"), byKind))

	refused := b.Bolt("refused", kafka.SinkBolt(kafka.SinkConfig{Cluster: p.Kafka, Topic: "refused"}, encodeRefusal))
	writeTable := func(id string, newSink func() sink.Sink[row]) {
		write(id, newSink).FailuresTo("refused")
		refused.ShuffleGrouping(id).OnStream("refused")
	}
	writeTable("postgres-insert", sql.Insert[row](p.Postgres, "inserted"))
	writeTable("postgres-upsert", sql.Upsert[row](p.Postgres, "upserted", "slot"))
	writeTable("mariadb-insert", sql.Insert[row](p.MariaDB, "inserted"))
	writeTable("mariadb-upsert", sql.Upsert[row](p.MariaDB, "upserted", "slot"))
	return nil
})

func main() { gale.Main(everySink) }

// decode gives a slot the clicks of one partition only, since those have an order.
func decode(r kafka.Record) ([]any, error) {
	var click struct {
		ID   int64     `json:"id"`
		Ad   int64     `json:"ad,string"`
		Time time.Time `json:"time"`
	}
	if json.Unmarshal(r.Value, &click) != nil {
		return nil, nil // a bad click is skipped
	}
	return []any{fmt.Sprint("c", click.ID), fmt.Sprint("p", r.Partition, "-", click.ID/20), click.Ad, click.Ad % 5, click.Time}, nil
}

func addAmount(sum int64, in *topology.Tuple) (int64, error) { return sum + in.Int(2), nil }

func emitTotal(_ context.Context, w window.Window, sum int64, out *window.Collector) error {
	minute := w.Start.Unix() / 60
	out.Emit(fmt.Sprint("t", w.Key[0], "-", minute), fmt.Sprint("w", w.Key[0], "-", minute/3), sum)
	return nil
}

func toRow(in *topology.Tuple) (row, error) {
	return row{Name: in.String(0), Slot: in.String(1), Amount: in.Int(2)}, nil
}

// encodeRefusal makes a record of the sink's id and the row's JSON.
func encodeRefusal(in *topology.Tuple) (kafka.Record, error) {
	values, _ := in.Value(in.Index("values")).([]any)
	return kafka.Record{Value: fmt.Appendf(nil, "%s %s", in.String(in.Index("source")), fmt.Sprint(values...))}, nil
}
