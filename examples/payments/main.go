// Payments turns card payments into fraud alerts, customers' sessions and merchants' hourly revenue, each exactly once.
// From the repository's root, the first command reads the made-up files in data and prints the results:
//
//	go run ./examples/payments
//	storm jar ./examples/payments payments shop --brokers kafka:9092 --dsn file:/etc/storm/shop.dsn --out /data/shop
//
// The second needs the topics payments, customers (keyed by id) and alerts, and the table in revenue.sql.
package main

import (
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/connect/sql"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

type params struct {
	Data    string          `help:"Folder with payments.jsonl and customers.csv." default:"examples/payments/data"`
	Brokers []string        `help:"Kafka brokers to read from, in place of that folder." and:"servers"`
	DSN     topology.Secret `help:"PostgreSQL's connection string: file:PATH or env:NAME." and:"servers"`
	Out     string          `help:"Folder for the sessions, and for rejected records." and:"servers"`
	Tasks   int             `help:"Tasks for each operator." default:"2"`
}

type (
	payment struct {
		ID, Card, Customer, Merchant string
		Cents                        int64
		At                           time.Time
	}
	customer struct{ ID, Country string }
	purchase struct {
		payment
		Buyer customer
	}
	alert struct {
		Card, Country, Payment string
		Count                  int
	}
	session = stream.Result[customer, int64]
	revenue struct {
		Merchant string
		Hour     time.Time
		Cents    int64
	}
)

func analyse(payments *stream.Stream[payment], customers *stream.Table[string, customer]) (
	*stream.Stream[alert], *stream.Stream[session], *stream.Stream[revenue],
) {
	timed := payments.Timed(func(p payment) time.Time { return p.At }, time.Minute, window.LateTo("late"))
	unique := stream.Distinct(stream.KeyBy(timed, func(p payment) string { return p.ID }), "unique", 24*time.Hour)
	purchases := stream.Lookup(stream.KeyBy(unique, func(p payment) string { return p.Customer }), "enrich", customers,
		func(p payment, c customer, _ bool) purchase { return purchase{p, customer{p.Customer, c.Country}} })

	byCard := stream.KeyBy(purchases, func(p purchase) string { return p.Card })
	alerts := stream.Trailing(byCard, "bursts", 10*time.Minute, func(p purchase, recent []purchase) alert {
		return alert{p.Card, p.Buyer.Country, p.ID, len(recent)}
	}).Filter(func(a alert) bool { return a.Count > 5 })

	cents := func(p purchase) int64 { return p.Cents }
	byBuyer := stream.KeyBy(purchases, func(p purchase) customer { return p.Buyer })
	sessions := stream.Sum(byBuyer, "visits", window.Session(30*time.Minute), cents)

	byMerchant := stream.KeyBy(purchases, func(p purchase) string { return p.Merchant })
	hours := stream.Sum(byMerchant, "hourly", window.Tumbling(time.Hour), cents)
	return alerts, sessions, stream.Map(hours, func(h stream.Result[string, int64]) revenue { return revenue{h.Key, h.Start, h.Value} })
}

func define(b *topology.Builder, p params) error {
	rejected := stream.Merge(stream.Failures(b), stream.Late(b, "late"))
	if len(p.Brokers) == 0 {
		payments := file.Read(p.Data+"/payments.jsonl", file.JSONLines[payment]())
		customers := file.Table(p.Data+"/customers.csv", file.CSV[customer](), func(c customer) string { return c.ID })
		alerts, sessions, revenues := analyse(stream.From(b, "payments", payments), stream.NewTable(b, "customers", customers))
		alerts.Print("alerts")
		sessions.Print("sessions")
		revenues.Print("revenue")
		rejected.Print("rejected")
		return nil
	}

	brokers := kafka.Cluster{Brokers: p.Brokers}
	payments := kafka.Source(kafka.SourceConfig{Cluster: brokers, Topics: []string{"payments"}, Group: "payments"}, kafka.FromJSON[payment])
	customers := kafka.Table(brokers, "customers", kafka.FromJSON[customer])
	alerts, sessions, revenues := analyse(stream.From(b, "payments", payments).Parallelism(p.Tasks), stream.NewTable(b, "customers", customers))
	alerts.To("alerts", kafka.Sink(kafka.SinkConfig{Cluster: brokers, Topic: "alerts"}, kafka.ToJSON(func(a alert) string { return a.Card })))
	sessions.To("sessions", file.JSONLinesSink(file.Target{Dir: p.Out + "/sessions"}, file.ByDay(func(s session) time.Time { return s.Start })))
	revenues.To("revenue", sql.Upsert[revenue](sql.Database{Driver: "pgx", DSN: p.DSN}, "revenue", "merchant", "hour"))
	rejected.To("rejected", file.JSONLinesSink[stream.Failure](file.Target{Dir: p.Out + "/rejected"}))
	return nil
}

func main() { gale.Main(topology.Define("payments", define)) }
