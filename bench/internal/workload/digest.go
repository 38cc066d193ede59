package workload

import "sync/atomic"

// StretchMillis is the span of event time whose results are summed together.
const StretchMillis = 10_000

// MaxStretches is how many stretches a [Digest] tells apart. Later results go to the last, so that they cost as much as any.
const MaxStretches = 1 << 16

// A Sum stands for some results, whatever their order.
type Sum struct {
	Rows int64  `json:"rows"`
	Hash uint64 `json:"hash"`
}

// Add counts other's results in.
func (s *Sum) Add(other Sum) {
	s.Rows += other.Rows
	s.Hash += other.Hash
}

// A Digest sums results by the stretch of event time that they belong to. A stretch's count is in the low bits of its
// word, and the hashes are in the rest. It has one writer, which like Flink's pays for no atomic instruction. A second
// would lose results, and fail the run's check.
type Digest [MaxStretches]uint64

const rowBits = 1<<24 - 1

// Add counts a result in.
func (d *Digest) Add(millis int64, row Row) {
	stretch := min((millis-StartMillis)/StretchMillis, MaxStretches-1)
	d[stretch] += mix(uint64(row))&^rowBits + 1
}

// Sums returns the sum of each stretch, up to the last that has a result.
func (d *Digest) Sums() []Sum {
	end := len(d)
	for end > 0 && atomic.LoadUint64(&d[end-1]) == 0 {
		end--
	}
	sums := make([]Sum, end)
	for i := range sums {
		word := atomic.LoadUint64(&d[i])
		sums[i] = Sum{Rows: int64(word & rowBits), Hash: word &^ rowBits}
	}
	return sums
}

// WholeStretches returns how many stretches have all their results, once the events before n have been processed. It leaves
// one out, for the watermark's lag and for joins whose other side comes later.
func WholeStretches(n int64) int {
	return int(min(max(n/(StretchMillis*EventsPerMilli)-1, 0), MaxStretches-1))
}

// A Row is the hash of a result's fields so far.
type Row uint64

// Int adds a number.
func (r Row) Int(field int64) Row { return (r + Row(field)) * 0x9e3779b97f4a7c15 }

// Text adds the length and both ends of a text that is not empty. To read it all would cost more than some queries do.
func (r Row) Text(field string) Row {
	return r.Int(int64(len(field))<<16 | int64(field[0])<<8 | int64(field[len(field)-1]))
}

// Bid adds the fields of a bid that queries 1 and 7 select.
func (r Row) Bid(b *Bid) Row {
	return r.Int(b.Auction).Int(b.Bidder).Int(b.Price).Int(b.Millis).Text(b.Extra)
}

// BidWithAuction adds the fields that query 20 selects.
func (r Row) BidWithAuction(b *Bid, a *Auction) Row {
	r = r.Bid(b).Text(b.Channel).Text(b.URL)
	r = r.Text(a.Item).Text(a.Description).Int(a.InitialBid).Int(a.Reserve)
	return r.Int(a.Millis).Int(a.Expires).Int(a.Seller).Int(a.Category).Text(a.Extra)
}
