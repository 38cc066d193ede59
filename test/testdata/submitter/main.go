// Submitter has a main of its own, as a program run from an IDE does: submitter HOST PORT FILE.
package main

import (
	"context"
	"log"
	"os"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
)

type params struct{ File, Text string }

var greet = topology.Define("greet", func(b *topology.Builder, p params) error {
	b.Spout("greeter", func() topology.Spout { return &greeter{params: p} })
	return nil
})

type greeter struct {
	topology.BaseSpout
	params
}

func (*greeter) Outputs() []topology.Stream      { return nil }
func (*greeter) NextTuple(context.Context) error { return nil }

func (g *greeter) Open(context.Context, *topology.Task, *topology.SpoutCollector) error {
	return os.WriteFile(g.File, []byte(g.Text), 0o600)
}

func main() {
	gale.Init(greet)
	conf := topology.Config{"nimbus.host": os.Args[1], "nimbus.thrift.port": os.Args[2]}
	if err := gale.Submit(context.Background(), "greeting", greet.With(params{os.Args[3], "hello"}), conf); err != nil {
		log.Fatal(err)
	}
}
