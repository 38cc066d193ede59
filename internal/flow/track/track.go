// Package track is Storm's way of learning that a tuple, and all that came of it, has been processed.
//
// A spout's tracked tuple starts a tree. Each copy of a tuple in that tree gets a random 64-bit number, its
// edge. When a bolt acks a tuple, it sends the spout the XOR of that tuple's edge and of the edges of the tuples that it
// anchored to it. Every edge thus reaches the spout twice, in any order, and the tree is done when their XOR is 0.
//
// Nothing here reads a clock, takes a lock or starts a goroutine. Package flow does those around it.
package track

import "math/bits"

// A Root names a tree. Its top 16 bits are the spout's task, the next 24 the tree's index in that task's [Trees], and
// the last 24 tell it from earlier trees at that index, and from those of the task's earlier processes. No tree has root 0.
type Root uint64

const (
	serialBits = 24
	indexBits  = 24
	// MaxTrees is the most that one spout task can have pending.
	MaxTrees = 1 << indexBits
)

func newRoot(spout, index int, serial uint64) Root {
	return Root(spout)<<(indexBits+serialBits) | Root(index)<<serialBits | Root(serial&(1<<serialBits-1))
}

func (r Root) spout() int { return int(r >> (indexBits + serialBits)) }
func (r Root) index() int { return int(r>>serialBits) & (MaxTrees - 1) }

// An EdgeSource makes edges. Seed it with a random number. It is the wyrand generator, which unlike the standard ones
// is small enough to be inlined.
type EdgeSource uint64

// Next returns a new edge.
func (s *EdgeSource) Next() uint64 {
	*s += 0xa0761d6478bd642f
	high, low := bits.Mul64(uint64(*s), uint64(*s)^0xe7037ed1a0b428db)
	return high ^ low
}
