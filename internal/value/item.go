package value

import (
	"math"

	"github.com/fxamacker/cbor/v2"

	"github.com/galestream/gale/internal/cbortype"
)

// itemChecker passes only what [readItem] can read.
var itemChecker = must(cbor.DecOptions{
	MaxNestedLevels: maxReadDepth, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32, IndefLength: cbor.IndefLengthForbidden,
}.DecMode())

// An item is a part of an object as it was written. The library decodes only into Go's types, which keep neither the
// bytes of a part nor a map whose keys are structs.
type item struct {
	// whole is the item's encoding, and head is the start of that, up to its content.
	whole, head []byte
	// argument is the number in the head: an integer, a length or a tag.
	argument uint64
	// children are the items of an array, the keys and values of a map in turn, or the content of a tag.
	children []item
}

// parseItem reports false for malformed data, and for the indefinite lengths that only a type's own encoder can write.
func parseItem(data []byte) (item, bool) {
	if itemChecker.Wellformed(data) != nil {
		return item{}, false
	}
	return readItem(data), true
}

func readItem(data []byte) item {
	const firstWide = 24 // From here on, the argument follows the first byte, in 1, 2, 4 or 8 more.
	it := item{head: data[:1], argument: uint64(data[0] & 0x1f)}
	if it.argument >= firstWide {
		it.head = data[:1+1<<(it.argument-firstWide)]
		it.argument = 0
		for _, b := range it.head[1:] {
			it.argument = it.argument<<8 | uint64(b)
		}
	}
	end := len(it.head)
	switch it.major() {
	case cbortype.Bytes, cbortype.Text:
		end += int(it.argument)
	case cbortype.Array:
		it.children = make([]item, it.argument)
	case cbortype.Map:
		it.children = make([]item, 2*it.argument)
	case cbortype.Tag:
		it.children = make([]item, 1)
	}
	for i := range it.children {
		it.children[i] = readItem(data[end:])
		end += len(it.children[i].whole)
	}
	it.whole = data[:end]
	return it
}

func (it item) major() byte { return it.head[0] & cbortype.Mask }

func (it item) content() []byte { return it.whole[len(it.head):] }

// isFloat tells a float from the other simple values, whose heads have at most two bytes.
func (it item) isFloat() bool { return it.major() == cbortype.Simple && len(it.head) > 2 }

func (it item) float() (f float64) {
	_ = cbor.Unmarshal(it.whole, &f) // every float fits
	return f
}

func (it item) untagged() item {
	for it.major() == cbortype.Tag {
		it = it.children[0]
	}
	return it
}
