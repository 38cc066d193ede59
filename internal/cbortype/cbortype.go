// Package cbortype names CBOR's major types (RFC 8949, section 3.1), for the encodings of tuples and of state.
package cbortype

// Each type is given as it stands in an item's first byte, in the three high bits.
const (
	Uint byte = iota << 5
	Negative
	Bytes
	Text
	Array
	Map
	Tag
	Simple
)

// Mask picks the type out of an item's first byte.
const Mask byte = 0xe0
