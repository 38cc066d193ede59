package workload

import (
	"math"
	"testing"
)

func TestEventsHaveNexmarksProportionsAndSizes(t *testing.T) {
	const events = 500_000
	var people, auctions, bids, personBytes, auctionBytes, bidBytes, hotSellers, hotAuctions, hotBidders, wanted, cheap float64
	count := func(total *float64, isSo bool) {
		if isSo {
			*total++
		}
	}
	for n := range int64(events) {
		switch {
		case IsPerson(n):
			p := PersonAt(n)
			people++
			personBytes += float64(8 + len(p.Name+p.Email+p.Card+p.City+p.State+p.Extra))
		case IsAuction(n):
			a := AuctionAt(n)
			auctions++
			auctionBytes += float64(48 + len(a.Item+a.Description+a.Extra))
			count(&hotSellers, a.Seller%hotEvery == 0)
			count(&wanted, a.Category == WantedCategory)
		default:
			b := BidAt(n)
			bids++
			bidBytes += float64(32 + len(b.Extra))
			count(&hotAuctions, b.Auction%hotEvery == 0)
			count(&hotBidders, b.Bidder%hotEvery == 1)
			count(&cheap, b.Price < 100_000)
		}
	}
	for name, c := range map[string]struct{ got, want float64 }{
		"people": {people / events, 0.02}, "auctions": {auctions / events, 0.06}, "bids": {bids / events, 0.92},
		"a person's bytes": {personBytes / people, 200}, "an auction's bytes": {auctionBytes / auctions, 500}, "a bid's bytes": {bidBytes / bids, 100},
		"hot sellers": {hotSellers / auctions, 0.75}, "hot auctions": {hotAuctions / bids, 0.5}, "hot bidders": {hotBidders / bids, 0.75},
		"one category": {wanted / auctions, 0.2}, "prices below their geometric middle": {cheap / bids, 0.5},
	} {
		if math.Abs(c.got/c.want-1) > 0.04 {
			t.Errorf("%s: %g, where Nexmark has %g", name, c.got, c.want)
		}
	}
}
