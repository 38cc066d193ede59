package value

import (
	"math/bits"

	"github.com/zeebo/xxh3"
)

// Hash folds v into h. Equal values hash alike in every process and release: 0.0 and -0.0 do, and so does one instant
// in two zones.
func Hash(h uint64, v Value) uint64 {
	payload := v.Payload()
	switch v.Kind() {
	case List, Map:
		for item := Value(payload); len(item) > 0; item = item.Next() {
			h = Hash(h, item)
		}
		payload = nil
	case Time:
		payload = payload[:instantSize]
	case Float:
		if v.Float() == 0 {
			payload = nil
		}
	default:
	}
	const odd = 0x9e3779b97f4a7c15
	return (bits.RotateLeft64(h, 31) ^ (xxh3.Hash(payload) + uint64(v.Kind()))) * odd
}
