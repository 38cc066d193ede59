// Package workload makes the benchmark's input, and says what its results must be. It knows nothing of Gale.
//
// An event is a pure function of its number. bench/peers/flink/Events.java computes the same function, and the two must
// change together.
package workload

// Of each round of events, the first is a person, the next three are auctions, and the rest are bids.
const (
	Round            = 50
	auctionsPerRound = 3
)

// Event time is in milliseconds. It starts on the edge of every window, and moves at Nexmark's 10,000 events a second.
const (
	StartMillis    = 1_700_000_000_000
	EventsPerMilli = 10
	// DisorderMillis is how far a watermark lags.
	DisorderMillis = 4000
)

const (
	firstID       = 1000
	firstCategory = 10
	categories    = 5
	// Bids and auctions refer to one of the latest auctions and people, or to one of the next few.
	openAuctions = 100
	activePeople = 1000
	idLead       = 10
	// One auction and one person in this many is hot, until the next hot one comes.
	hotEvery = 100
	// auctionMillis is the longest that an auction lasts: twice the time in which the open ones are replaced.
	auctionMillis = 2 * openAuctions * Round / auctionsPerRound / EventsPerMilli
)

// A Person has about 200 bytes.
type Person struct {
	ID                             int64
	Name, Email, Card, City, State string
	Millis                         int64
	Extra                          string
}

// An Auction has about 500 bytes.
type Auction struct {
	ID                  int64
	Item, Description   string
	InitialBid, Reserve int64
	Millis, Expires     int64
	Seller, Category    int64
	Extra               string
}

// A Bid has about 100 bytes, beside its channel and URL.
type Bid struct {
	Auction, Bidder, Price int64
	Channel, URL           string
	Millis                 int64
	Extra                  string
}

// IsPerson reports whether event n is a person.
func IsPerson(n int64) bool { return n%Round == 0 }

// IsAuction reports whether event n is an auction.
func IsAuction(n int64) bool { return !IsPerson(n) && !IsBid(n) }

// IsBid reports whether event n is a bid.
func IsBid(n int64) bool { return n%Round > auctionsPerRound }

// MillisOf returns the event time of event n.
func MillisOf(n int64) int64 { return StartMillis + n/EventsPerMilli }

// NumberAt returns the first event that has a time.
func NumberAt(millis int64) int64 { return (millis - StartMillis) * EventsPerMilli }

// PersonAt returns event n, which must be a person.
func PersonAt(n int64) Person {
	a, b := mix(uint64(2*n)), mix(uint64(2*n+1))
	return Person{
		ID:     firstID + n/Round,
		Name:   names[pick(a, 0, int64(len(names)))],
		Email:  emails[pick(a, 1, poolSize)],
		Card:   cards[pick(a, 2, poolSize)],
		City:   cities[pick(a, 3, int64(len(cities)))],
		State:  states[pick(b, 0, int64(len(states)))],
		Millis: MillisOf(n),
		Extra:  personExtras[pick(b, 1, poolSize)],
	}
}

// AuctionAt returns event n, which must be an auction. Three in four have the hot seller.
func AuctionAt(n int64) Auction {
	a, b := mix(uint64(2*n)), mix(uint64(2*n+1))
	c := mix(a)
	seller := n / Round / hotEvery * hotEvery
	if a&3 == 0 {
		seller = activePerson(n, a, 1)
	}
	initialBid := price(b)
	return Auction{
		ID:          firstID + n/Round*auctionsPerRound + n%Round - 1,
		Item:        items[pick(a, 2, poolSize)],
		Description: descriptions[pick(a, 3, poolSize)],
		InitialBid:  initialBid,
		Reserve:     initialBid + price(c),
		Millis:      MillisOf(n),
		Expires:     MillisOf(n) + 1 + pick(b, 2, auctionMillis),
		Seller:      firstID + seller,
		Category:    firstCategory + pick(b, 3, categories),
		Extra:       auctionExtras[pick(c, 2, poolSize)],
	}
}

// BidAt returns event n, which must be a bid. Half are for the hot auction, three in four are by the hot bidder, and half
// come by a hot channel.
func BidAt(n int64) (bid Bid) {
	a, b := mix(uint64(2*n)), mix(uint64(2*n+1))
	latest := n/Round*auctionsPerRound + auctionsPerRound - 1
	auction := latest / hotEvery * hotEvery
	if a&1 == 0 {
		oldest := max(latest-openAuctions, 0)
		auction = oldest + pick(a, 1, latest-oldest+1+idLead)
	}
	bidder := n/Round/hotEvery*hotEvery + 1
	if a&6 == 0 {
		bidder = activePerson(n, a, 2)
	}
	channel := pick(a, 3, hotChannels)
	if a&8 == 0 {
		channel = hotChannels + pick(a, 3, coldChannels)
	}
	// A literal would be built aside and then copied, which Java's generator does not do either.
	bid.Auction, bid.Bidder, bid.Price = firstID+auction, firstID+bidder, price(b)
	bid.Channel, bid.URL = channels[channel], urls[channel]
	bid.Millis, bid.Extra = MillisOf(n), bidExtras[pick(b, 2, poolSize)]
	return bid
}

func activePerson(n int64, random uint64, quarter int) int64 {
	people := n/Round + 1
	active := min(people, activePeople)
	return people - active + pick(random, quarter, active+idLead)
}

// price uses the first two quarters of random. Its logarithm is spread evenly, from 100 to 100 million.
func price(random uint64) int64 {
	step := pick(random, 0, poolSize)
	return priceSteps[step] + pick(random, 1, priceSteps[step+1]-priceSteps[step])
}

// pick makes a number below bound from one of the four 16-bit quarters of random.
func pick(random uint64, quarter int, bound int64) int64 {
	return int64(random>>(16*quarter)&0xffff) * bound >> 16
}

// mix is the SplitMix64 generator's output for step x.
func mix(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
