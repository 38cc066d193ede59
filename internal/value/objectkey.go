package value

import (
	"bytes"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/galestream/gale/internal/cbortype"
)

// unevenMark starts an object that holds a -0, a time that is not in UTC, or a wrapped time. As a key, such an object
// stands for the equal one with +0 and UTC, written without the mark and without tags. The mark is the tag that only
// says "this is CBOR", so decoders skip it.
var unevenMark = []byte{0xd9, 0xd9, 0xf7}

// In a marked object the times have tags, since text or bytes that merely look like a time must stay as they are.
const timeTag = 0

var unevenEncoder = must(cbor.EncOptions{
	Sort: cbor.SortCoreDeterministic, Time: cbor.TimeRFC3339Nano, TimeTag: cbor.EncTagRequired,
}.EncMode())

// objectKey returns the bytes that all objects equal to this one share.
func objectKey(object []byte) []byte {
	unmarked, isUneven := bytes.CutPrefix(object, unevenMark)
	if !isUneven {
		return object
	}
	root, ok := parseItem(unmarked)
	if !ok {
		return unmarked
	}
	return appendEven(make([]byte, 0, len(object)), root)
}

// appendEven adds the encoding that it would have with +0 for -0, and its times in UTC.
func appendEven(dst []byte, it item) []byte {
	switch {
	case it.isFloat() && it.float() == 0:
		return append(append(dst, it.head[0]), make([]byte, len(it.head)-1)...)
	case it.major() == cbortype.Tag && it.argument == timeTag:
		return append(dst, inUTC(it.children[0])...)
	case it.major() == cbortype.Tag && it.argument == wrappedTimeTag:
		return append(dst, wrappedInUTC(it.children[0])...)
	case it.major() == cbortype.Map:
		return appendEvenMap(dst, it)
	case it.children == nil:
		return append(dst, it.whole...)
	}
	dst = append(dst, it.head...)
	for _, child := range it.children {
		dst = appendEven(dst, child)
	}
	return dst
}

// appendEvenMap sorts the entries again if a key has changed, as the encoder would have sorted them.
func appendEvenMap(dst []byte, it item) []byte {
	var entries [][]byte
	keyChanged := false
	for pair := range slices.Chunk(it.children, 2) {
		key := appendEven(nil, pair[0])
		keyChanged = keyChanged || !bytes.Equal(key, pair[0].whole)
		entries = append(entries, appendEven(key, pair[1]))
	}
	if keyChanged {
		slices.SortFunc(entries, bytes.Compare)
	}
	dst = append(dst, it.head...)
	for _, entry := range entries {
		dst = append(dst, entry...)
	}
	return dst
}

func inUTC(text item) []byte {
	instant, err := time.Parse(time.RFC3339Nano, string(text.content()))
	if err != nil {
		return text.whole
	}
	even, _ := objectEncoder.Marshal(instant.UTC().Format(time.RFC3339Nano)) // every string has an encoding
	return even
}

// wrappedInUTC leaves alone bytes that are no time.
func wrappedInUTC(binary item) []byte {
	var instant time.Time
	if instant.UnmarshalBinary(binary.content()) != nil {
		return binary.whole
	}
	even, _ := objectEncoder.Marshal(struct{ time.Time }{instant.UTC()}) // every time in UTC has a binary form
	return even
}
