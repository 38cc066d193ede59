package value

import "encoding/binary"

// payloadSizes has the size of each kind that has but one, and otherwise -1.
var payloadSizes = [1 << kindBits]int{0, 1, 8, 8, 8, -1, -1, instantSize + 4, -1, -1, -1, -1}

// Count returns how many values data holds, or -1 if they could not all be read. It is for bytes from another process.
func Count(data []byte) int { return count(data, 0) }

func count(data []byte, depth int) (n int) {
	for ; len(data) >= headerSize; n++ {
		header := binary.LittleEndian.Uint32(data)
		kind, size := Kind(header&(1<<kindBits-1)), int(header>>kindBits)
		if size > len(data)-headerSize || kind > Packed || payloadSizes[kind] >= 0 && payloadSizes[kind] != size {
			return -1
		}
		if kind == Packed && size < packedHeadSize {
			return -1
		}
		if kind == List || kind == Map {
			if depth == maxDepth {
				return -1
			}
			if items := count(data[headerSize:headerSize+size], depth+1); items < 0 || kind == Map && items%2 != 0 {
				return -1
			}
		}
		data = data[headerSize+size:]
	}
	if len(data) > 0 {
		return -1
	}
	return n
}
