package main

import (
	"context"
	"time"

	"github.com/galestream/gale/test/internal/ledger"
	"github.com/galestream/gale/test/internal/tally"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

const (
	// checkpointInterval is short, so that a run has many checkpoints and merges, and faults often fall within one.
	checkpointInterval = 200 * time.Millisecond
	// A message is held for clockDelay, or until the spout is eventDelay messages further.
	clockDelay, eventDelay = 300 * time.Millisecond, 60
	// lanes is the number of paths through the relay. An account keeps to one, so its messages stay in order.
	lanes = 17
)

type total struct{ Count, Digest int64 }

type bucket struct{ Count, Sum int64 }

var (
	position = state.NewTable[int64]("position")

	totals = state.NewValue[total]("total")
	recent = state.NewList[int64]("recent")
	flags  = state.NewMap[int64, int64]("flags")

	held    = state.NewValue[int64]("held")
	byClock = state.NewTimer("clock", state.Clock)
	byEvent = state.NewTimer("event", state.EventTime)

	rung = state.NewValue[bucket]("rung")

	pages = state.NewValue[tally.Page]("pages")
)

// stateful is the checkpointed topology. Package tally says what its state must be.
var stateful = topology.Define("stateful", func(b *topology.Builder, p params) error {
	const workers = 3
	b.Workers(workers)
	b.Checkpoints(checkpointInterval)
	b.Spout("source", func() topology.Spout { return &positionedSpout{params: p} }).Keeps(position)
	b.BasicBolt("relay", topology.Func(relay, "number", "account", "page")).Parallelism(workers).FieldsGrouping("source", "lane")
	b.BasicBolt("account", func() topology.BasicBolt { return &accountant{sink{params: p}} }).
		Parallelism(workers).FieldsGrouping("relay", "account").Keeps(totals, recent, flags)
	b.BasicBolt("hold", func() topology.BasicBolt { return &timekeeper{sink{params: p}} }).
		Parallelism(workers).FieldsGrouping("relay", "number").Keeps(held, byClock, byEvent)
	b.BasicBolt("sink", topology.Func(addToBucket)).Parallelism(workers).FieldsGrouping("hold", "bucket").Keeps(rung)
	if p.Large {
		b.Set("topology.worker.max.heap.size.mb", tally.WorkerMB)
		b.BasicBolt("book", topology.Func(addToPage)).Parallelism(workers).FieldsGrouping("relay", "page").Keeps(pages)
	}
	return nil
})

// eventTime gives each message a second of its own.
func eventTime(number int64) time.Time { return time.Unix(1+number, 0) }

func relay(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	out.Emit(in.Int(0), in.Int(0)%tally.Accounts, in.Int(0)%tally.Pages)
	return nil
}

// noteArrival counts each of the two bolts behind the relay as one part of a message.
func (s *sink) noteArrival(number int64, part uint8) error {
	return s.ledger.Append(ledger.Record{Event: ledger.Arrived, Number: number, Attempt: number, Part: part})
}

// An accountant sets and deletes in each kind of keyed state.
type accountant struct{ sink }

func (a *accountant) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	key, number := state.KeyOf(in), in.Int(0)
	sum := totals.Edit(key)
	sum.Count++
	sum.Digest = tally.Digest(sum.Digest, number)

	recent.Append(key, number)
	forgetsToClear := a.Flaw == "bolt" && a.Edition > 0
	if sum.Count%tally.ListLength == 0 && !forgetsToClear {
		recent.Clear(key)
	}

	flag := number % tally.Flags
	if _, isSet := flags.Lookup(key, flag); isSet {
		flags.Delete(key, flag)
	} else {
		flags.Set(key, flag, number)
	}
	return a.noteArrival(number, 0)
}

// A timekeeper holds each message in state until its timer rings.
type timekeeper struct{ sink }

func (*timekeeper) Outputs() []topology.Stream { return topology.Fields("bucket", "number") }

func (k *timekeeper) Execute(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	key := state.KeyOf(in)
	if byClock.Rang(in) || byEvent.Rang(in) {
		number := held.Take(key)
		out.Emit(number%tally.Buckets, number)
		return nil
	}
	number := in.Int(0)
	held.Set(key, number)
	if number%2 == 0 {
		byClock.Set(key, time.Now().Add(clockDelay))
	} else {
		byEvent.Set(key, eventTime(number+eventDelay))
	}
	return k.noteArrival(number, 1)
}

func addToBucket(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	b := rung.Edit(state.KeyOf(in))
	b.Count++
	b.Sum += in.Int(1)
	return nil
}

func addToPage(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	pages.Edit(state.KeyOf(in)).Add(in.Int(0))
	return nil
}
