// Shown is the bundle that the browser tests look at. Each of its topologies is hard to show truthfully in some way.
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
)

func main() { gale.Main(awkward, chatty, crashing, wide, growing, payments, blocked) }

// A paced spout calls emit with 0, 1, 2 and so on, and sleeps before each call.
type paced struct {
	topology.BaseSpout
	pause  time.Duration
	fields []string
	emit   func(task *topology.Task, out *topology.SpoutCollector, turn int)

	task *topology.Task
	out  *topology.SpoutCollector
	turn int
}

func (p paced) spout() topology.Spout { return &p }

func (p *paced) Outputs() []topology.Stream { return topology.Fields(p.fields...) }

func (p *paced) Open(_ context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	p.task, p.out = task, out
	return nil
}

func (p *paced) NextTuple(context.Context) error {
	time.Sleep(p.pause)
	p.emit(p.task, p.out, p.turn)
	p.turn++
	return nil
}

// numbers emits untracked tuples, so that only credit holds it back.
func numbers(pause time.Duration) func() topology.Spout {
	emit := func(_ *topology.Task, out *topology.SpoutCollector, turn int) { out.Emit(turn) }
	return paced{pause: pause, fields: []string{"n"}, emit: emit}.spout
}

func passOn(delay time.Duration) func() topology.BasicBolt {
	return topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		time.Sleep(delay)
		out.Emit(in.Value(0))
		return nil
	}, "n")
}

var discard = topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error { return nil })

// awkward has a bolt that only waits for a slow one; a few odd tuples, all with one key; a very slow spout;
// and a bolt with many errors and one panic.
var awkward = topology.Define("awkward", func(b *topology.Builder, _ struct{}) error {
	b.Spout("flood", numbers(0))
	b.BasicBolt("idler", passOn(0)).ShuffleGrouping("flood")
	b.BasicBolt("slow", passOn(20*time.Millisecond)).ShuffleGrouping("idler")

	emitOdd := func(_ *topology.Task, out *topology.SpoutCollector, turn int) {
		out.Emit("same", turn%2, []byte("raw"), "left\u202eright", int64(1<<53+1), strings.Repeat("long ", 4000))
	}
	b.Spout("sleeper", paced{pause: 300 * time.Millisecond, fields: []string{"key", "parity", "raw", "turned", "big", "essay"}, emit: emitOdd}.spout)
	b.BasicBolt("lopsided", discard).Parallelism(3).FieldsGrouping("sleeper", "key")

	b.Spout("rare", numbers(8*time.Second))

	var calls atomic.Int64
	b.Spout("requests", numbers(50*time.Millisecond))
	b.BasicBolt("erratic", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
		call := calls.Add(1)
		if call == 3 {
			loseTemper()
		}
		if call <= 43 {
			return errors.New("the store is busy") // 42 times in all
		}
		return nil
	})).ShuffleGrouping("requests")
	return nil
})

//go:noinline
func loseTemper() { panic("out of patience") }

// chatty logs numbered lines, 100 a second from each of its spout's tasks.
var chatty = topology.Define("chatty", func(b *topology.Builder, _ struct{}) error {
	emit := func(task *topology.Task, out *topology.SpoutCollector, turn int) {
		task.Logger().Info("chatter", "turn", turn)
		out.EmitTracked(turn, turn)
	}
	b.Spout("talker", paced{pause: 10 * time.Millisecond, fields: []string{"n"}, emit: emit}.spout).Parallelism(2)
	b.BasicBolt("relay", passOn(0)).ShuffleGrouping("talker")
	b.BasicBolt("listener", discard).ShuffleGrouping("relay")
	return nil
})

// growing needs about four tasks of its bolt, and has one.
var growing = topology.Define("growing", func(b *topology.Builder, _ struct{}) error {
	b.Spout("source", numbers(5*time.Millisecond))
	b.BasicBolt("slow", passOn(20*time.Millisecond)).ShuffleGrouping("source")
	return nil
})

// crashing ends its worker a second after each start.
var crashing = topology.Define("crashing", func(b *topology.Builder, _ struct{}) error {
	emit := func(*topology.Task, *topology.SpoutCollector, int) { go loseTemper() }
	b.Spout("fuse", paced{pause: time.Second, fields: []string{"n"}, emit: emit}.spout)
	return nil
})

// wide has 40 components, whose long names differ only at their ends. The slow one is at the end of the last of five lanes.
var wide = topology.Define("wide", func(b *topology.Builder, _ struct{}) error {
	const lanes, stages = 5, 8
	for lane := 1; lane <= lanes; lane++ {
		name := func(stage int) string {
			return fmt.Sprintf("customer-order-enrichment-pipeline-region-%d-stage-%d", lane, stage)
		}
		pause, lastDelay := 200*time.Millisecond, time.Duration(0)
		if lane == lanes {
			pause, lastDelay = 20*time.Millisecond, 50*time.Millisecond
		}
		b.Spout(name(1), numbers(pause))
		for stage := 2; stage < stages; stage++ {
			b.BasicBolt(name(stage), passOn(0)).ShuffleGrouping(name(stage - 1))
		}
		b.BasicBolt(name(stages), passOn(lastDelay)).ShuffleGrouping(name(stages - 1))
	}
	return nil
})
