package workload

import "strconv"

// An Offer is a record of the job from Kafka to Kafka, which turns its price into thousandths of a euro.
type Offer struct {
	Number  int64 `json:"number"`
	Auction int64 `json:"auction"`
	Bidder  int64 `json:"bidder"`
	Price   int64 `json:"price"`
}

// OfferAt returns offer n.
func OfferAt(n int64) Offer {
	const bidsPerRound = Round - 1 - auctionsPerRound
	b := BidAt(n/bidsPerRound*Round + 1 + auctionsPerRound + n%bidsPerRound)
	return Offer{Number: n, Auction: b.Auction, Bidder: b.Bidder, Price: b.Price}
}

// InEuros returns the offer as the job must write it.
func (o Offer) InEuros() Offer {
	o.Price *= EuroThousandths
	return o
}

// AppendJSON writes what encoding/json would, but fast enough to fill and check a topic in seconds.
func (o Offer) AppendJSON(to []byte) []byte {
	to = strconv.AppendInt(append(to, `{"number":`...), o.Number, 10)
	to = strconv.AppendInt(append(to, `,"auction":`...), o.Auction, 10)
	to = strconv.AppendInt(append(to, `,"bidder":`...), o.Bidder, 10)
	to = strconv.AppendInt(append(to, `,"price":`...), o.Price, 10)
	return append(to, '}')
}
