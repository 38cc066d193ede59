package value

// IntSize is the length of an encoded [Int].
const IntSize = headerSize + 8

// AppendInt is [Append] for an integer, without an allocation.
func AppendInt(dst []byte, n int64) []byte { return appendBits(dst, Int, uint64(n)) }
