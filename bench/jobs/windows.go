package main

import (
	"strings"
	"time"

	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

const (
	windowLength = workload.WindowMillis * time.Millisecond
	windowSlide  = workload.SlideMillis * time.Millisecond
)

// leaders are the items that share the highest score.
type leaders[T any] struct {
	Score int64
	Items []T
}

func (l *leaders[T]) add(score int64, items ...T) {
	if score > l.Score {
		l.Score, l.Items = score, l.Items[:0]
	}
	if score == l.Score {
		l.Items = append(l.Items, items...)
	}
}

func (l *leaders[T]) merge(other leaders[T]) { l.add(other.Score, other.Items...) }

func oneKey[T any](T) struct{} { return struct{}{} }

// q5 finds the auctions with the most bids in each sliding window.
var q5 = defineQuery("q5", func(j *eventJob) {
	type count = stream.Result[int64, int64]
	byAuction := stream.KeyBy(bidsOf(timed(j.numbers)), func(b workload.Bid) int64 { return b.Auction })
	counts := stream.Count(byAuction, "counts", window.Sliding(windowLength, windowSlide))
	add := func(best *leaders[int64], c count) { best.add(c.Value, c.Key) }
	hottest := stream.Aggregate(stream.KeyBy(counts, oneKey), "hottest", window.Tumbling(windowSlide), add, (*leaders[int64]).merge)
	hottest.Peek(func(r stream.Result[struct{}, leaders[int64]]) {
		for _, auction := range r.Value.Items {
			j.results.Add(r.End.UnixMilli(), workload.Row(0).Int(auction).Int(r.Value.Score))
		}
		j.timeResult(r.End.UnixMilli())
	})
})

// q7 finds the highest bids of each window.
var q7 = defineQuery("q7", func(j *eventJob) {
	type bids = leaders[workload.Bid]
	add := func(best *bids, b workload.Bid) { best.add(b.Price, b) }
	highest := stream.Aggregate(stream.KeyBy(bidsOf(timed(j.numbers)), oneKey), "highest", window.Tumbling(windowLength), add, (*bids).merge)
	highest.Peek(func(r stream.Result[struct{}, bids]) {
		for _, b := range r.Value.Items {
			j.results.Add(r.End.UnixMilli(), workload.Row(0).Bid(&b))
		}
	})
})

// A seller is what a window has seen of one person: the name if the person joined in it, and whether the person sold in it.
type seller struct {
	ID      int64
	Name    string
	HasSold bool
}

func sellerAt(n int64) seller {
	if workload.IsPerson(n) {
		p := workload.PersonAt(n)
		return seller{ID: p.ID, Name: p.Name}
	}
	return seller{ID: workload.AuctionAt(n).Seller, HasSold: true}
}

func isNoBid(n int64) bool { return !workload.IsBid(n) }

// q8 finds the people who open an auction in the window in which they join.
var q8 = defineQuery("q8", func(j *eventJob) {
	byPerson := stream.KeyBy(stream.Map(timed(j.numbers.Filter(isNoBid)), sellerAt), func(s seller) int64 { return s.ID })
	sellers := stream.Reduce(byPerson, "sellers", window.Tumbling(windowLength), func(a, b seller) seller {
		return seller{ID: a.ID, Name: max(a.Name, b.Name), HasSold: a.HasSold || b.HasSold}
	})
	newSellers := sellers.Filter(func(r stream.Result[int64, seller]) bool { return r.Value.HasSold && r.Value.Name != "" })
	newSellers.Peek(func(r stream.Result[int64, seller]) {
		j.results.Add(r.End.UnixMilli(), workload.Row(0).Int(r.Key).Text(r.Value.Name).Int(r.Start.UnixMilli()))
	})
})

// q11 counts the bids in each of a bidder's sessions.
var q11 = defineQuery("q11", func(j *eventJob) {
	byBidder := stream.KeyBy(bidsOf(timed(j.numbers)), func(b workload.Bid) int64 { return b.Bidder })
	stream.Count(byBidder, "sessions", window.Session(windowLength)).Peek(func(r stream.Result[int64, int64]) {
		j.results.Add(r.End.UnixMilli(), workload.Row(0).Int(r.Key).Int(r.Value).Int(r.Start.UnixMilli()).Int(r.End.UnixMilli()))
	})
})

// words is the word count as a stream. Event n is line n of the input, which repeats.
var words = topology.Define("words", func(b *topology.Builder, p lineParams) error {
	lines, err := p.lines()
	j := newEventJob(b, p.Meter)
	all := stream.FlatMap(timed(j.numbers), func(n int64, emit func(string)) error {
		for word := range strings.FieldsSeq(lines[n%int64(len(lines))]) {
			emit(word)
		}
		return nil
	})
	counts := stream.Count(stream.KeyBy(all, func(word string) string { return word }), "counts", window.Tumbling(windowLength))
	counts.Peek(func(r stream.Result[string, int64]) {
		j.results.Add(r.End.UnixMilli(), workload.Row(0).Text(r.Key).Int(r.Value))
	})
	return err
})
