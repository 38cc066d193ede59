// Fleet is a stream from files to files. It adds up how far each depot's vehicles go in each hour.
package main

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

type parameters struct {
	Dir    string
	Filter bool `help:"Add an operator that changes no result."`
}

type ping struct {
	Vehicle, Depot string
	At             time.Time
	Metres         int64
}

type vehicle struct{ ID, Depot string }

func define(b *topology.Builder, p parameters) error {
	b.Workers(2)
	b.Checkpoints(100 * time.Millisecond)
	vehicles := stream.NewTable(b, "vehicles", file.Table(filepath.Join(p.Dir, "vehicles.csv"), file.CSV[vehicle](), func(v vehicle) string { return v.ID }))
	pings := stream.From(b, "pings", file.Follow(filepath.Join(p.Dir, "*.jsonl"), file.JSONLines[ping](), file.IdleTimeout(time.Hour))).
		Parallelism(2).Timed(func(p ping) time.Time { return p.At }, 0, window.DropLate())
	if p.Filter {
		pings = pings.Filter(func(p ping) bool { return p.Metres >= 0 })
	}
	located := stream.Lookup(stream.KeyBy(pings, func(p ping) string { return p.Vehicle }), "locate", vehicles, func(p ping, v vehicle, _ bool) ping {
		p.Depot = v.Depot
		return p
	})
	byDepot := stream.KeyBy(located, func(p ping) string { return p.Depot })
	hours := stream.Sum(byDepot, "hours", window.Tumbling(time.Hour), func(p ping) int64 { return p.Metres })
	lines := stream.Map(hours, func(r stream.Result[string, int64]) string {
		return fmt.Sprint(r.Start.Hour(), " ", r.Key, " ", r.Value)
	})
	lines.To("out", file.JSONLinesSink[string](file.Target{Dir: filepath.Join(p.Dir, "out"), RollAge: time.Millisecond}))
	return nil
}

func main() { gale.Main(topology.Define("fleet", define)) }
