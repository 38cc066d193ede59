package value

import (
	"math/bits"

	"github.com/zeebo/xxh3"
)

// Hash folds v into h. Equal values hash alike in every process and release: 0.0 and -0.0 do, and so does one instant
// in two zones.
func Hash(h uint64, v Value) uint64 {
	kind, payload := v.Kind(), v.Payload()
	if kind != String && kind != Int {
		h, payload = evenOut(h, v)
	}
	const odd = 0x9e3779b97f4a7c15
	return (bits.RotateLeft64(h, 31) ^ (xxh3.Hash(payload) + uint64(kind))) * odd
}

// evenOut returns the part of v's payload that equal values share, having folded a collection's items into h.
func evenOut(h uint64, v Value) (uint64, []byte) {
	switch kind := v.Kind(); {
	case kind == List || kind == Map:
		for item := Value(v.Payload()); len(item) > 0; item = item.Next() {
			h = Hash(h, item)
		}
		return h, nil
	case kind == Time:
		return h, v.Payload()[:instantSize]
	case kind == Float && v.Float() == 0:
		return h, nil
	default:
		return h, v.Payload()
	}
}
