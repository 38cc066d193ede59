package value

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// usualNaN is the payload of [math.NaN], which stands for every NaN in a key.
var usualNaN = binary.LittleEndian.AppendUint64(nil, 0x7ff8000000000001)

// Hash folds v into h. Equal values hash alike in every process and release: 0.0 and -0.0 do, so does every NaN,
// and so does one instant in two zones, also inside a list, a map or an object.
func Hash(h uint64, v Value) uint64 {
	kind, payload := v.Kind(), v.Payload()
	if kind != String && kind != Int {
		h, payload = evenOut(h, v)
	}
	return fold(h, kind, xxh3.Hash(payload))
}

// HashString is [Hash] from 0 for a string that is not encoded yet.
func HashString(s string) uint64 { return (xxh3.HashString(s) + uint64(String)) * odd }

// HashInt is [Hash] from 0 for an integer that is not encoded yet.
func HashInt(n int64) uint64 {
	var payload [8]byte
	binary.LittleEndian.PutUint64(payload[:], uint64(n))
	return fold(0, Int, xxh3.Hash(payload[:]))
}

// odd is the multiplier that spreads a hash over the high bits, which choose the task.
const odd = 0x9e3779b97f4a7c15

func fold(h uint64, kind Kind, payloadHash uint64) uint64 {
	return (bits.RotateLeft64(h, 31) ^ (payloadHash + uint64(kind))) * odd
}

// AppendKey adds to dst bytes that are the same for two values exactly if [Hash] takes them as equal.
func AppendKey(dst []byte, v Value) []byte {
	if kind := v.Kind(); kind != List && kind != Map {
		_, payload := evenOut(0, v)
		return append(appendHeader(dst, kind, len(payload)), payload...)
	}
	start := len(dst)
	dst = appendHeader(dst, v.Kind(), 0)
	for item := Value(v.Payload()); len(item) > 0; item = item.Next() {
		dst = AppendKey(dst, item)
	}
	// Equal objects can differ in length, so the length is that of the items' keys.
	appendHeader(dst[:start], v.Kind(), len(dst)-start-headerSize)
	return dst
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
	case kind == Float && math.IsNaN(v.Float()):
		return h, usualNaN
	case kind == Object:
		return h, objectKey(v.Payload())
	default:
		return h, v.Payload()
	}
}
