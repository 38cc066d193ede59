// Package table writes and reads sorted, immutable tables of one state's entries. docs/formats.md gives the format.
//
// A table is cut into sections, each with its own index and Bloom filter. Only the list of sections stays in memory; the
// indexes and filters pass through a [Cache] of a fixed size, however large the state is.
package table

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

// A Key names an entry. Keys are sorted by their fields, in order.
type Key struct {
	// State is not stored or compared here, since a table holds one state.
	State string
	// Order is 0, except in an index by time.
	Order       uint64
	Hash        uint64
	Key, Subkey []byte
}

// An Entry is a key's value, or a tombstone that hides its older values.
type Entry struct {
	Key
	Value   []byte
	Deleted bool
	// Expires is when the entry ceases to count, in Unix milliseconds. Zero is never.
	Expires int64
}

// Compare returns -1, 0 or 1 as a is before, at or after b.
func Compare(a, b *Key) int {
	if a.Order != b.Order {
		return cmp.Compare(a.Order, b.Order)
	}
	if a.Hash != b.Hash {
		return cmp.Compare(a.Hash, b.Hash)
	}
	if order := bytes.Compare(a.Key, b.Key); order != 0 {
		return order
	}
	return bytes.Compare(a.Subkey, b.Subkey)
}

// SameKey reports whether a and b differ at most in their subkeys.
func SameKey(a, b *Key) bool {
	return a.Hash == b.Hash && a.Order == b.Order && bytes.Equal(a.Key, b.Key)
}

// Fingerprint returns the hash by which filters know a key. It is part of the format.
func Fingerprint(k *Key) uint64 {
	if len(k.Subkey) == 0 {
		return KeyFingerprint(k)
	}
	return xxh3.HashSeed(k.Subkey, KeyFingerprint(k))
}

// KeyFingerprint is the [Fingerprint] of k without its subkey. A filter has both.
func KeyFingerprint(k *Key) uint64 { return xxh3.HashSeed(k.Key, k.Hash+k.Order) }

// An entry's first byte says which of its fields follow.
const (
	isDeleted = 1 << iota
	hasOrder
	hasSubkey
	hasExpiry
)

// These are the least and the most that [Append] adds to the key, subkey and value of an entry that is not a tombstone.
const (
	leastOverhead = 1 + 8 + 2
	maxOverhead   = 1 + 8 + 5*binary.MaxVarintLen64
)

// LeastSize returns an estimate of the bytes that [Append] adds for e, which is a little low.
func LeastSize(e *Entry) int { return leastOverhead + len(e.Key.Key) + len(e.Subkey) + len(e.Value) }

// MaxSize returns a bound on the bytes that [Append] adds for e.
func MaxSize(e *Entry) int { return maxOverhead + len(e.Key.Key) + len(e.Subkey) + len(e.Value) }

// Append adds e's stored form to data.
func Append(data []byte, e *Entry) []byte {
	flags := len(data)
	data = append(data, 0)
	data = binary.LittleEndian.AppendUint64(data, e.Hash)
	if e.Order != 0 {
		data[flags] |= hasOrder
		data = binary.AppendUvarint(data, e.Order)
	}
	data = appendBytes(data, e.Key.Key)
	if len(e.Subkey) > 0 {
		data[flags] |= hasSubkey
		data = appendBytes(data, e.Subkey)
	}
	if e.Deleted {
		data[flags] |= isDeleted
		return data
	}
	if e.Expires != 0 {
		data[flags] |= hasExpiry
		data = binary.AppendUvarint(data, uint64(e.Expires))
	}
	return appendBytes(data, e.Value)
}

func appendBytes(data, field []byte) []byte {
	return append(binary.AppendUvarint(data, uint64(len(field))), field...)
}

// Decode sets e to the entry at the start of data, which it aliases, and returns that entry's size. It returns 0 if there is none.
func Decode(data []byte, e *Entry) int {
	if len(data) <= keyLengthAt {
		return 0
	}
	flags := data[0]
	e.Hash = binary.LittleEndian.Uint64(data[1:])
	if valueLengthAt, size := plainSize(data); size > 0 {
		e.Order, e.Subkey, e.Expires, e.Deleted = 0, nil, 0, false
		e.Key.Key, e.Value = data[keyLengthAt+1:valueLengthAt:valueLengthAt], data[valueLengthAt+1:size:size]
		return size
	}
	e.Order, e.Subkey, e.Value, e.Expires = 0, nil, nil, 0
	e.Deleted = flags&isDeleted != 0
	d := decoder{data: data, at: 9}
	if flags&hasOrder != 0 {
		e.Order = d.number()
	}
	e.Key.Key = d.bytes()
	if flags&hasSubkey != 0 {
		e.Subkey = d.bytes()
	}
	if flags&hasExpiry != 0 {
		e.Expires = int64(d.number())
	}
	if !e.Deleted {
		e.Value = d.bytes()
	}
	if d.failed {
		return 0
	}
	return d.at
}

// keyLengthAt is where an entry without an order has the length of its key.
const keyLengthAt = 9

// plainSize returns the size of the entry at the start of data if it is of the plainest kind: without flags, and with a short
// key and value. Otherwise that is 0. Such entries are the most common, and are read several times faster this way.
func plainSize(data []byte) (valueLengthAt, size int) {
	valueLengthAt = keyLengthAt + 1 + int(data[keyLengthAt])
	if data[0] != 0 || valueLengthAt >= len(data) || data[keyLengthAt]|data[valueLengthAt] >= 0x80 {
		return 0, 0
	}
	size = valueLengthAt + 1 + int(data[valueLengthAt])
	if size > len(data) {
		return 0, 0
	}
	return valueLengthAt, size
}

// skipBelow returns data without the first entries whose hashes are below the given one, as far as they are plain.
func skipBelow(data []byte, hash uint64) []byte {
	for len(data) > keyLengthAt && binary.LittleEndian.Uint64(data[1:]) < hash {
		_, size := plainSize(data)
		if size == 0 {
			break
		}
		data = data[size:]
	}
	return data
}

// A decoder reads fields in turn. One that is cut short reads as zero, and sets failed.
type decoder struct {
	data   []byte
	at     int
	failed bool
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.data[d.at:])
	if size <= 0 {
		d.failed = true
		return 0
	}
	d.at += size
	return n
}

func (d *decoder) bytes() []byte {
	size := d.number()
	if size > uint64(len(d.data)-d.at) {
		d.failed = true
		return nil
	}
	start := d.at
	d.at += int(size)
	return d.data[start:d.at:d.at]
}
