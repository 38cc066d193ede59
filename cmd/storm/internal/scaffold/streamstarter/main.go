// This program is a Gale job that adds up each shop's sales by the hour. It is also the job's submitter and its worker.
package main

import (
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

type sale struct {
	ID, Shop string
	Cents    int64
	At       time.Time
}

// Each field is a flag.
type params struct {
	Window time.Duration `help:"The span of time to add up." default:"1h"`
}

// Every worker calls this function again, so it must build the same graph from the same parameters.
var revenue = topology.Define("revenue", func(b *topology.Builder, p params) error {
	sales := stream.From(b, "sales", stream.Slice(sample)).
		Timed(func(s sale) time.Time { return s.At }, time.Minute, window.LateTo("late"))

	byID := stream.KeyBy(sales, func(s sale) string { return s.ID })
	unique := stream.Distinct(byID, "unique", 24*time.Hour)

	byShop := stream.KeyBy(unique, func(s sale) string { return s.Shop })
	totals := stream.Sum(byShop, "sum", window.Tumbling(p.Window), func(s sale) int64 { return s.Cents })

	totals.Print("totals")
	stream.Merge(stream.Failures(b), stream.Late(b, "late")).Print("rejected")
	return nil
})

func main() { gale.Main(revenue) }

var nine = time.Date(2024, 3, 1, 9, 0, 0, 0, time.UTC)

// sample stands in for a real source, such as file.Read or kafka.Source.
var sample = []sale{
	{"1", "bakery", 250, nine.Add(5 * time.Minute)},
	{"2", "books", 1800, nine.Add(20 * time.Minute)},
	{"2", "books", 1800, nine.Add(20 * time.Minute)}, // sent twice
	{"3", "bakery", 300, nine.Add(time.Hour + 10*time.Second)},
	{"4", "bakery", 400, nine.Add(time.Hour - 10*time.Second)}, // out of order
}
