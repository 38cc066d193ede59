// Numbers is the bundle that the fault suite runs. Its topologies write what befalls each message in a ledger.
package main

import (
	"context"
	"path/filepath"

	"github.com/galestream/gale"
	"github.com/galestream/gale/test/internal/ledger"
	"github.com/galestream/gale/topology"
)

func main() { gale.Main(numbers, stateful, idle) }

type params struct {
	Dir     string        `help:"Folder of the ledger and the spout's position." required:"" type:"path"`
	Source  ledger.Source `embed:""`
	Edition int           `help:"Tells a replacement from what it replaced."`
	Broken  bool          `help:"Keep the sink from starting."`
	Large   bool          `help:"Keep more state than fits in memory."`
	Flaw    string        `help:"The component that is wrong on purpose, from edition 1 on." enum:"none,bolt,spout" default:"none"`
}

func (p params) openLedger() (*ledger.File, error) {
	return ledger.Open(filepath.Join(p.Dir, "ledger"))
}

const (
	// holdTime keeps messages in flight on every worker at every moment, so that each fault finds some.
	holdTime = ledger.Burst * 3 / 2
	// flawedEvery is how many messages a flawed topology takes to lose one.
	flawedEvery = 10
)

var (
	messageFields = []string{"number", "attempt"}
	partFields    = []string{"number", "attempt", "part"}
)

// numbers gives each bolt an executor for each worker, and tasks to spare for a rebalance.
var numbers = topology.Define("numbers", func(b *topology.Builder, p params) error {
	const workers, tasks = 3, 6
	b.Workers(workers)
	b.Spout("source", func() topology.Spout { return &spout{params: p} })
	b.BasicBolt("split", topology.Func(p.split, partFields...)).Parallelism(workers).ShuffleGrouping("source")
	b.Bolt("hold", func() topology.Bolt { return new(holder) }).Parallelism(workers).Tasks(tasks).FieldsGrouping("split", "number", "part")
	b.BasicBolt("sink", func() topology.BasicBolt { return &sink{params: p} }).Parallelism(workers).FieldsGrouping("hold", "number")
	return nil
})

// idle is submitted to see whether nimbus takes a topology.
var idle = topology.Define("idle", func(b *topology.Builder, _ struct{}) error {
	b.Spout("source", func() topology.Spout { return idleSpout{} })
	return nil
})

type idleSpout struct{ topology.BaseSpout }

func (idleSpout) Outputs() []topology.Stream      { return topology.Fields("nothing") }
func (idleSpout) NextTuple(context.Context) error { return nil }
func (idleSpout) Open(context.Context, *topology.Task, *topology.SpoutCollector) error {
	return nil
}
