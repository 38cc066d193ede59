package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/galestream/gale/topology"
)

const pace = 20 * time.Millisecond

// addTrickle adds a spout that emits tracked numbers for ever, and prints as it does.
func addTrickle(b *topology.Builder) *topology.SpoutDeclarer {
	return b.Spout("source", sourceOf(topology.Fields(tupleFields...), func(_ *topology.Task, out *topology.SpoutCollector, turn int) {
		fmt.Println("to stdout", turn)
		fmt.Fprintln(os.Stderr, "to stderr", turn)
		out.EmitTracked(turn, turn, "", os.Getpid())
		time.Sleep(pace)
	}))
}

type steadyParams struct {
	Params params `embed:""`
	Spouts int    `default:"1"`
}

// steady sends every number to each of three tasks. More than ten new numbers show that acks flow too.
var steady = topology.Define("steady", func(b *topology.Builder, p steadyParams) error {
	addTrickle(b).Parallelism(p.Spouts).MaxPending(10)
	b.BasicBolt("sink", p.Params.recorder()).Parallelism(3).AllGrouping("source")
	return nil
})

// drifting makes the mistake of building its graph from the environment.
var drifting = topology.Define("drifting", func(b *topology.Builder, p params) error {
	addTrickle(b)
	sink := b.BasicBolt("sink", p.recorder())
	if field := os.Getenv("PROBE_GROUP_BY"); field != "" {
		sink.FieldsGrouping("source", field)
	} else {
		sink.ShuffleGrouping("source")
	}
	return nil
})

type secretiveParams struct {
	Params params            `embed:""`
	Secret []topology.Secret `required:""`
}

// secretive sends each of its secrets as a key.
var secretive = topology.Define("secretive", func(b *topology.Builder, p secretiveParams) error {
	b.Spout("source", sourceOf(topology.Fields(tupleFields...), func(task *topology.Task, out *topology.SpoutCollector, turn int) {
		if turn < len(p.Secret) {
			revealed, err := p.Secret[turn].Reveal()
			if err != nil {
				task.ReportError(err)
			}
			out.EmitTracked(turn, turn, revealed, os.Getpid())
		}
	}))
	b.BasicBolt("sink", p.Params.recorder()).ShuffleGrouping("source")
	return nil
})

type invalidParams struct {
	Flaws []string `enum:"stream,field,memory,id,refusal" required:""`
}

// invalid has the flaws that it is asked for.
var invalid = topology.Define("invalid", func(b *topology.Builder, p invalidParams) error {
	addTrickle(b)
	sink := params{}.recorder()
	for _, flaw := range p.Flaws {
		switch flaw {
		case "stream":
			b.BasicBolt("lost", sink).ShuffleGrouping("source").OnStream("nowhere")
		case "field":
			b.BasicBolt("picky", sink).FieldsGrouping("source", "colour")
		case "memory":
			b.BasicBolt("greedy", sink).ShuffleGrouping("source").Set("topology.component.resources.onheap.memory.mb", 1e6)
		case "id":
			b.BasicBolt("_hidden", sink).ShuffleGrouping("source")
		case "refusal":
			return errors.New("the definition refuses")
		}
	}
	return nil
})
