package workload

import "strings"

// What the queries ask for.
const (
	// EuroThousandths is the worth of a dollar, in query 1.
	EuroThousandths = 908
	// WatchedEvery picks the auctions of query 2.
	WatchedEvery = 123
	// WantedCategory picks the auctions of queries 3 and 20.
	WantedCategory = 10
	// WindowMillis is the length of every window, and the gap that ends a session.
	WindowMillis = 10_000
	// SlideMillis is the step of query 5's windows.
	SlideMillis = 2000
)

// IsLocal reports whether query 3 wants a person.
func IsLocal(p *Person) bool { return p.State == "OR" || p.State == "ID" || p.State == "CA" }

// Direct has a plain loop for each job, which adds the results of the first events to a digest.
var Direct = map[string]func(events int64, d *Digest){
	"q1": convertedBids, "q2": watchedBids, "q3": localItems, "q5": hotItems, "q7": highestBids, "q8": newSellers,
	"q11": sessions, "q20": bidsWithAuctions, "words": wordsByWindow,
}

func eachBid(events int64, visit func(b Bid)) {
	for n := range events {
		if IsBid(n) {
			visit(BidAt(n))
		}
	}
}

func endOf(millis, length int64) int64 { return millis - millis%length + length }

func convertedBids(events int64, d *Digest) {
	eachBid(events, func(b Bid) {
		b.Price *= EuroThousandths
		d.Add(b.Millis, Row(0).Bid(&b))
	})
}

func watchedBids(events int64, d *Digest) {
	eachBid(events, func(b Bid) {
		if b.Auction%WatchedEvery == 0 {
			d.Add(b.Millis, Row(0).Int(b.Auction).Int(b.Price))
		}
	})
}

// A person's id gives the event's number, so the joins need no table.
func personWithID(id int64) Person { return PersonAt((id - firstID) * Round) }

func auctionWithID(id int64) Auction {
	index := id - firstID
	return AuctionAt(index/auctionsPerRound*Round + 1 + index%auctionsPerRound)
}

func localItems(events int64, d *Digest) {
	for n := range events {
		if !IsAuction(n) {
			continue
		}
		a := AuctionAt(n)
		if p := personWithID(a.Seller); a.Category == WantedCategory && IsLocal(&p) {
			d.Add(a.Millis, Row(0).Text(p.Name).Text(p.City).Text(p.State).Int(a.ID))
		}
	}
}

func hotItems(events int64, d *Digest) {
	panes := map[int64]map[int64]int64{}
	eachBid(events, func(b Bid) {
		end := endOf(b.Millis, SlideMillis)
		if panes[end] == nil {
			panes[end] = map[int64]int64{}
		}
		panes[end][b.Auction]++
	})
	for end := range panes {
		counts, most := map[int64]int64{}, int64(0)
		for pane := end; pane > end-WindowMillis; pane -= SlideMillis {
			for auction, count := range panes[pane] {
				counts[auction] += count
				most = max(most, counts[auction])
			}
		}
		for auction, count := range counts {
			if count == most {
				d.Add(end, Row(0).Int(auction).Int(count))
			}
		}
	}
}

func highestBids(events int64, d *Digest) {
	highest := map[int64][]Bid{}
	eachBid(events, func(b Bid) {
		end := endOf(b.Millis, WindowMillis)
		switch best := highest[end]; {
		case best == nil || b.Price > best[0].Price:
			highest[end] = []Bid{b}
		case b.Price == best[0].Price:
			highest[end] = append(best, b)
		}
	})
	for end, bids := range highest {
		for _, b := range bids {
			d.Add(end, Row(0).Bid(&b))
		}
	}
}

func newSellers(events int64, d *Digest) {
	found := map[int64]bool{}
	for n := range events {
		if !IsAuction(n) {
			continue
		}
		a := AuctionAt(n)
		p, end := personWithID(a.Seller), endOf(a.Millis, WindowMillis)
		if endOf(p.Millis, WindowMillis) == end && !found[p.ID] {
			found[p.ID] = true
			d.Add(end, Row(0).Int(p.ID).Text(p.Name).Int(end-WindowMillis))
		}
	}
}

func sessions(events int64, d *Digest) {
	type session struct{ bids, start, end int64 }
	open := map[int64]session{}
	finish := func(bidder int64, s session) { d.Add(s.end, Row(0).Int(bidder).Int(s.bids).Int(s.start).Int(s.end)) }
	eachBid(events, func(b Bid) {
		s, exists := open[b.Bidder]
		if exists && b.Millis > s.end {
			finish(b.Bidder, s)
		}
		if b.Millis > s.end {
			s = session{start: b.Millis}
		}
		open[b.Bidder] = session{bids: s.bids + 1, start: s.start, end: b.Millis + WindowMillis}
	})
	for bidder, s := range open {
		finish(bidder, s)
	}
}

func bidsWithAuctions(events int64, d *Digest) {
	eachBid(events, func(b Bid) {
		if a := auctionWithID(b.Auction); a.Category == WantedCategory {
			d.Add(b.Millis, Row(0).BidWithAuction(&b, &a))
		}
	})
}

// wordsByWindow takes event n to be line n of the word count's input, which repeats.
func wordsByWindow(events int64, d *Digest) {
	const linesPerWindow = WindowMillis * EventsPerMilli
	lines := Sentences()
	for first := int64(0); first < events; first += linesPerWindow {
		counts := map[string]int64{}
		for n := first; n < min(first+linesPerWindow, events); n++ {
			for word := range strings.FieldsSeq(lines[n%Lines]) {
				counts[word]++
			}
		}
		for word, count := range counts {
			d.Add(MillisOf(first)+WindowMillis, Row(0).Text(word).Int(count))
		}
	}
}
