// Sized is the bundle whose topologies the tests have nimbus size.
package main

import (
	"context"
	"sync"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
)

func main() { gale.Main(slow, ledger) }

type slowParams struct {
	Bolt    string `help:"The bolt's id." default:"work"`
	Shell   bool   `help:"Run the bolt in Python."`
	Backlog bool   `help:"Have the spout make up for the time that it was held back."`
	Hot     bool   `help:"Group by a key that nine tuples in ten share."`
	Locked  bool   `help:"Have the bolt's tasks take turns, as at a store that serves one call at a time."`
}

const (
	tupleInterval = time.Second / 200
	tupleCost     = 20 * time.Millisecond
)

const child = `
import json, os, sys, time
def read():
    message = sys.stdin.readline()
    sys.stdin.readline()
    return json.loads(message) if message else sys.exit()
def send(message):
    print(json.dumps(message), "end", sep="\n", flush=True)
read()
send({"pid": os.getpid()})
while True:
    message = read()
    if message["stream"] == "__heartbeat":
        send({"command": "sync"})
    else:
        time.sleep(0.02)
        send({"command": "ack", "id": message["id"]})
`

// slow is a tracked topology with a spout of 200 tuples a second, and one task of a bolt that takes 20 ms for each.
var slow = topology.Define("slow", func(b *topology.Builder, p slowParams) error {
	b.Spout("source", func() topology.Spout { return &metronome{hasBacklog: p.Backlog} })
	if p.Shell {
		b.Bolt(p.Bolt, shell.Bolt(shell.Command{Args: []string{"python3", "-c", child}})).ShuffleGrouping("source")
		return nil
	}
	var store sync.Mutex
	bolt := b.BasicBolt(p.Bolt, topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
		if p.Locked {
			store.Lock()
			defer store.Unlock()
		}
		time.Sleep(tupleCost)
		return nil
	}))
	if p.Hot {
		bolt.FieldsGrouping("source", "key")
	} else {
		bolt.ShuffleGrouping("source")
	}
	return nil
})

type metronome struct {
	topology.BaseSpout
	hasBacklog bool
	out        *topology.SpoutCollector
	due        time.Time
	count      int
}

func (*metronome) Outputs() []topology.Stream { return topology.Fields("key") }

func (m *metronome) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	m.out, m.due = out, time.Now()
	return nil
}

func (m *metronome) NextTuple(context.Context) error {
	const oversleeping = 10 * time.Millisecond
	if !m.hasBacklog && time.Since(m.due) > oversleeping {
		m.due = time.Now()
	}
	time.Sleep(time.Until(m.due))
	m.due = m.due.Add(tupleInterval)
	m.count++
	key := 0
	if m.count%10 == 0 {
		key = m.count
	}
	m.out.EmitTracked(m.count, key)
	return nil
}
