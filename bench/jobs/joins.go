package main

import (
	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
)

// A side is a record of either side of a join: One if IsOne, and otherwise Many.
type side[O, M any] struct {
	Key   int64
	IsOne bool
	One   O
	Many  M
}

type pair[O, M any] struct {
	One  O
	Many M
}

// joinOneToMany joins with no window. One side has each key once, so the other side is kept only until that has come.
func joinOneToMany[O, M any](sides *stream.Stream[side[O, M]], isWanted func(O) bool) *stream.Stream[pair[O, M]] {
	kept, waiting := state.NewValue[O]("kept"), state.NewList[M]("waiting")
	join := func(call *stream.Call[int64, pair[O, M]], s side[O, M]) error {
		if s.IsOne {
			kept.Set(call.StateKey(), s.One)
			for _, many := range waiting.Take(call.StateKey()) {
				if isWanted(s.One) {
					call.Emit(pair[O, M]{s.One, many})
				}
			}
			return nil
		}
		one, hasCome := kept.Lookup(call.StateKey())
		if !hasCome {
			waiting.Append(call.StateKey(), s.Many)
		} else if isWanted(one) {
			call.Emit(pair[O, M]{one, s.Many})
		}
		return nil
	}
	return stream.Process(stream.KeyBy(sides, func(s side[O, M]) int64 { return s.Key }), "join", join, nil, kept, waiting)
}

type local struct{ Name, City, State string }

type item struct{ ID, Millis int64 }

// q3 finds the auctions of one category whose sellers live in one of three states.
var q3 = defineQuery("q3", func(j *eventJob) {
	sides := stream.FlatMap(timed(j.numbers.Filter(isNoBid)), func(n int64, emit func(side[local, item])) error {
		if workload.IsPerson(n) {
			if p := workload.PersonAt(n); workload.IsLocal(&p) {
				emit(side[local, item]{Key: p.ID, IsOne: true, One: local{p.Name, p.City, p.State}})
			}
		} else if a := workload.AuctionAt(n); a.Category == workload.WantedCategory {
			emit(side[local, item]{Key: a.Seller, Many: item{a.ID, a.Millis}})
		}
		return nil
	})
	joinOneToMany(sides, func(local) bool { return true }).Peek(func(p pair[local, item]) {
		j.results.Add(p.Many.Millis, workload.Row(0).Text(p.One.Name).Text(p.One.City).Text(p.One.State).Int(p.Many.ID))
	})
})

// A lot holds an auction if it is wanted. The others are sent too, so that their bids need not be kept.
type lot struct{ Wanted *workload.Auction }

func lotOrBidAt(n int64) side[lot, workload.Bid] {
	if workload.IsBid(n) {
		b := workload.BidAt(n)
		return side[lot, workload.Bid]{Key: b.Auction, Many: b}
	}
	a := workload.AuctionAt(n)
	s := side[lot, workload.Bid]{Key: a.ID, IsOne: true}
	if a.Category == workload.WantedCategory {
		s.One.Wanted = new(a)
	}
	return s
}

// q20 adds its auction to each bid in one category.
var q20 = defineQuery("q20", func(j *eventJob) {
	sides := stream.Map(timed(j.numbers).Filter(func(n int64) bool { return !workload.IsPerson(n) }), lotOrBidAt)
	joinOneToMany(sides, func(l lot) bool { return l.Wanted != nil }).Peek(func(p pair[lot, workload.Bid]) {
		j.results.Add(p.Many.Millis, workload.Row(0).BidWithAuction(&p.Many, p.One.Wanted))
	})
})
