package main

import (
	"context"
	"time"

	"github.com/galestream/gale/test/internal/note"
	"github.com/galestream/gale/topology"
)

// hooked has two spouts that each send one tracked tuple to a bolt. Its hooks note all that they hear.
var hooked = topology.Define("hooked", func(b *topology.Builder, p params) error {
	b.Workers(2)
	b.Spout("source", sourceOf(topology.Fields("number"), func(_ *topology.Task, out *topology.SpoutCollector, turn int) {
		if turn == 0 {
			out.EmitTracked(turn, turn)
		}
	})).Parallelism(2)
	ignore := func(context.Context, *topology.Tuple, *topology.BasicCollector) error { return nil }
	b.BasicBolt("sink", topology.Func(ignore)).GlobalGrouping("source")
	b.WorkerHook(notingHook{p})
	b.TaskHook(func() topology.TaskHook { return notingHook{p} })
	return nil
})

type notingHook struct{ params }

func (h notingHook) note(event string) error { return note.Append(h.Notes, note.Note{Key: event}) }

func (h notingHook) Start(context.Context, topology.Worker) error  { return h.note("start") }
func (h notingHook) Stop(context.Context) error                    { return h.note("stop") }
func (h notingHook) Prepare(context.Context, *topology.Task) error { return h.note("prepare") }
func (h notingHook) Cleanup(context.Context) error                 { return h.note("cleanup") }

// The test misses a note that could not be written.
func (h notingHook) Emitted(*topology.Tuple)                 { _ = h.note("emitted") }
func (h notingHook) Executed(*topology.Tuple, time.Duration) { _ = h.note("executed") }
func (h notingHook) Outcome(any, error)                      { _ = h.note("outcome") }
