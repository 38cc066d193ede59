package main

import (
	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/topology/stream"
)

func bidsOf(numbers *stream.Stream[int64]) *stream.Stream[workload.Bid] {
	return stream.Map(numbers.Filter(workload.IsBid), workload.BidAt)
}

// q1 converts each bid's price from dollars to thousandths of a euro.
var q1 = defineQuery("q1", func(j *eventJob) {
	converted := stream.Map(bidsOf(j.numbers), func(b workload.Bid) workload.Bid {
		b.Price *= workload.EuroThousandths
		return b
	})
	converted.Peek(func(b workload.Bid) { j.results.Add(b.Millis, workload.Row(0).Bid(&b)) })
})

// q2 selects the bids for some auctions.
var q2 = defineQuery("q2", func(j *eventJob) {
	watched := bidsOf(j.numbers).Filter(func(b workload.Bid) bool { return b.Auction%workload.WatchedEvery == 0 })
	watched.Peek(func(b workload.Bid) { j.results.Add(b.Millis, workload.Row(0).Int(b.Auction).Int(b.Price)) })
})
