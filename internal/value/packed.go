package value

import (
	"encoding/binary"
	"fmt"
	"sync"
)

// Packed is the kind of a typed stream's record, in a layout that only the running program can read. Its payload is the id of
// its [Layout], the hash by which it was routed, and the record. It is never stored: see [Unpacked].
const Packed = Object + 1

const packedHeadSize = 16

// A Layout converts the packed records of one type to forms that can be read without that type.
type Layout struct {
	ToCBOR func(packed []byte) ([]byte, error)
	ToJSON func(packed []byte) JSON
}

// JSON is text that shows a record.
type JSON string

// packedLayouts has a Layout for each id. An id is a digest of the layout, so all of a program's processes agree on it.
var packedLayouts sync.Map

// AddLayout makes records with that id readable. The first layout of an id stays.
func AddLayout(id uint64, l Layout) { packedLayouts.LoadOrStore(id, l) }

// BeginPacked starts a packed value. Append the record, and then call [EndPacked].
func BeginPacked(dst []byte, layout, hash uint64) []byte {
	dst = appendHeader(dst, Packed, 0)
	dst = binary.LittleEndian.AppendUint64(dst, layout)
	return binary.LittleEndian.AppendUint64(dst, hash)
}

// EndPacked completes a packed value that runs to the end of v.
func EndPacked(v []byte) { appendHeader(v[:0], Packed, len(v)-headerSize) }

// Record returns the record in a Packed value, and the hash that came with it.
func (v Value) Record() (packed []byte, hash uint64) {
	payload := v.Payload()
	return payload[packedHeadSize:], binary.LittleEndian.Uint64(payload[8:])
}

func (v Value) layout() Layout {
	found, _ := packedLayouts.Load(v.bits())
	l, isKnown := found.(Layout)
	if !isKnown {
		panic(fmt.Sprintf("a record has the layout %x, which this program does not have", v.bits()))
	}
	return l
}

func (v Value) json() JSON {
	packed, _ := v.Record()
	return v.layout().ToJSON(packed)
}

// Unpacked returns values with an object in place of each packed record, which later code can read by the names of its fields.
func Unpacked(values Value) Value {
	return replacePacked(values, func(dst []byte, v Value) []byte {
		packed, _ := v.Record()
		object, err := v.layout().ToCBOR(packed)
		if err != nil {
			return AppendString(dst, err.Error())
		}
		return append(appendHeader(dst, Object, len(object)), object...)
	})
}

// Shown returns values with JSON text in place of each packed record.
func Shown(values Value) Value {
	return replacePacked(values, func(dst []byte, v Value) []byte { return AppendString(dst, string(v.json())) })
}

func replacePacked(values Value, appendInstead func(dst []byte, v Value) []byte) (replaced Value) {
	for v := values; len(v) > 0; v = v.Next() {
		if v.Kind() == Packed {
			replaced = appendInstead(replaced, v)
		} else {
			replaced = append(replaced, v[:v.end()]...)
		}
	}
	return replaced
}

// BeginList starts a list. Append its items, and then call [EndList].
func BeginList(dst []byte) []byte { return appendHeader(dst, List, 0) }

// EndList completes a list that runs to the end of v.
func EndList(v []byte) { appendHeader(v[:0], List, len(v)-headerSize) }
